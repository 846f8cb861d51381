"""Serves one tool with the official Python SDK. README.md gives the modes."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

server = MCPServer("interop-python")


@server.tool()
def add(a: int, b: int) -> str:
    """Adds two numbers."""
    return str(a + b)


def legacy_only(app: ASGIApp) -> ASGIApp:
    """The SDK serves both eras, so this turns away what an older one would."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        version = dict(scope.get("headers", [])).get(b"mcp-protocol-version", b"")
        refusal = PlainTextResponse("Unsupported protocol version", 400)
        await (refusal if version >= b"2026" else app)(scope, receive, send)

    return guarded


def main(mode: str) -> None:
    app: ASGIApp = (
        server.sse_app(sse_path="/mcp") if mode == "sse" else server.streamable_http_app()
    )
    if mode == "legacy":
        app = legacy_only(app)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main(sys.argv[1])
