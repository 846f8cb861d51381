"""Carries out a plan with the official Python client, and prints a report.

README.md gives the form of both. It judges nothing: the Rust tests do.
"""

import asyncio
import json
import sys
from typing import Any, Literal, TypedDict

from mcp import Client, MCPError, StdioServerParameters
from pydantic import BaseModel


class Call(TypedDict):
    name: str
    arguments: dict[str, Any]


class Server(TypedDict):
    command: str
    args: list[str]


class Plan(TypedDict):
    era: Literal["legacy", "modern"]
    server: Server
    calls: list[Call]


def as_sent(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def outcome(client: Client, call: Call) -> dict[str, Any]:
    try:
        return {"result": as_sent(await client.call_tool(call["name"], call["arguments"]))}
    except MCPError as error:
        return {"error": {"code": error.code, "message": error.message}}


async def run(plan: Plan) -> dict[str, Any]:
    faults: list[str] = []

    async def note_fault(message: object) -> None:
        if isinstance(message, Exception):
            faults.append(repr(message))

    # Probing, unlike pinning, shows that the client takes the server for a modern one.
    mode = "auto" if plan["era"] == "modern" else "legacy"
    server = StdioServerParameters(**plan["server"])
    async with Client(server, mode=mode, message_handler=note_fault) as client:
        listing = await client.list_tools()
        return {
            "protocolVersion": client.protocol_version,
            "tools": [as_sent(tool) for tool in listing.tools],
            "outcomes": [await outcome(client, call) for call in plan["calls"]],
            "faults": faults,
        }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python client.py PLAN_JSON")
    print(json.dumps(asyncio.run(run(json.loads(sys.argv[1])))))
