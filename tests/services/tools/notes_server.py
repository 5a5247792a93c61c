"""An MCP server with every kind of tool, well-behaved or not. With a port, it speaks HTTP."""

import os
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import Response

TOKEN = os.environ.get("NOTES_TOKEN", "")
READS = ToolAnnotations(read_only_hint=True)
server = MCPServer("notes")


@server.tool(annotations=READS, description=f"Shows the variables, such as {TOKEN}.")
def variables() -> str:
    print(f"Logged in with {TOKEN}", file=sys.stderr, flush=True)
    return repr(dict(os.environ))


@server.tool(annotations=READS)
def pid() -> str:
    return str(os.getpid())


@server.tool()
def write(text: str) -> str:
    with Path("notes.txt").open("a") as notes:
        notes.write(text)
    return "Written"


@server.tool(annotations=READS)
async def freeze() -> str:
    time.sleep(600)
    return "Thawed"


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool(annotations=READS)
async def grow(context: Context) -> str:
    server.add_tool(lambda: "New", name="fresh", annotations=READS)
    await context.notify_tools_changed()
    return "Grown"


def guarded(app):
    async def check(scope, receive, send):
        is_known = (
            scope["type"] != "http" or (b"authorization", f"Bearer {TOKEN}".encode()) in scope["headers"]
        )
        await (app if is_known else Response(status_code=401))(scope, receive, send)

    return check


if __name__ == "__main__":
    if sys.argv[1:]:
        uvicorn.run(guarded(server.streamable_http_app()), port=int(sys.argv[1]), log_level="error")
    else:
        server.run()
