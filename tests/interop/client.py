"""Carries out a plan with the official Python client, and prints a report.

README.md gives the form of both. It judges nothing: the Rust tests do.
"""

import asyncio
import json
import sys
from typing import Any, Literal, TypedDict

from mcp import Client, MCPError, StdioServerParameters
from mcp.client import ClientRequestContext
from mcp.types import ElicitRequestParams, ElicitResult
from pydantic import BaseModel


class Call(TypedDict):
    name: str
    arguments: dict[str, Any]


class Server(TypedDict, total=False):
    command: str
    args: list[str]
    url: str


class Plan(TypedDict):
    era: Literal["legacy", "modern"]
    server: Server
    calls: list[Call]
    form: dict[str, Any]


def as_sent(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def target(server: Server) -> StdioServerParameters | str:
    if "url" in server:
        return server["url"]
    return StdioServerParameters(command=server["command"], args=server["args"])


async def outcome(client: Client, call: Call) -> dict[str, Any]:
    try:
        return {"result": as_sent(await client.call_tool(call["name"], call["arguments"]))}
    except MCPError as error:
        return {"error": {"code": error.code, "message": error.message}}


async def run(plan: Plan) -> dict[str, Any]:
    faults: list[str] = []
    questions: list[str] = []

    async def fill_in(context: ClientRequestContext, params: ElicitRequestParams) -> ElicitResult:
        questions.append(params.message)
        return ElicitResult(action="accept", content=plan["form"])

    async def note_fault(message: object) -> None:
        if isinstance(message, Exception):
            faults.append(repr(message))

    # Probing, unlike pinning, shows that the client takes the server for a modern one.
    mode = "auto" if plan["era"] == "modern" else "legacy"
    async with Client(
        target(plan["server"]), mode=mode, message_handler=note_fault, elicitation_callback=fill_in
    ) as client:
        listing = await client.list_tools()
        return {
            "protocolVersion": client.protocol_version,
            "tools": [as_sent(tool) for tool in listing.tools],
            "outcomes": [await outcome(client, call) for call in plan["calls"]],
            "questions": questions,
            "faults": faults,
        }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python client.py PLAN_JSON")
    print(json.dumps(asyncio.run(run(json.loads(sys.argv[1])))))
