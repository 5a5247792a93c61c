"""The SDK's server, made anew for each request: it serves one caller, and no replica keeps any state."""

import asyncio
import logging
from functools import partial
from typing import Any

from aiohttp import web
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from pydantic_core import to_json
from redis.exceptions import RedisError

from bus.connection import explain
from bus.queue import VERSION
from schemas.errors import FleetError, suggestion
from services.desk.caller import Caller
from services.web.mcp import bridge
from services.web.mcp.tools import INSTRUCTIONS, TOOLS, Visit

# No web page may call it. The host's name goes unchecked, since a page that rebinds one has no token.
_NO_BROWSERS = TransportSecuritySettings(validate_host=False, allowed_origins=[])

_LISTED = [
    types.Tool(
        name=name,
        description=tool.run.__doc__,
        input_schema=tool.arguments.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=tool.only_reads, destructive_hint=False),
    )
    for name, tool in TOOLS.items()
]

logger = logging.getLogger(__name__)


async def answer(request: web.Request, caller: Caller, closing: asyncio.Event) -> web.Response:
    server = Server(
        "fleetbus",
        version=VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=partial(_call_tool, Visit(caller, closing)),
    )
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, security_settings=_NO_BROWSERS
    )
    # Read out here, since the manager would wrap a body's fault in a group that the gate does not know.
    await request.read()
    async with manager.run():
        return await bridge.call(manager.handle_request, request)


async def _list_tools(*_: Any) -> types.ListToolsResult:
    return types.ListToolsResult(tools=_LISTED)


async def _call_tool(visit: Visit, _: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
    if (tool := TOOLS.get(call.name)) is None:
        sentence = f"There is no tool '{call.name[:64]}'. {suggestion(call.name, TOOLS)}"
        raise MCPError(types.INVALID_PARAMS, sentence)
    try:
        return _result(to_json(await tool.run(visit, tool.arguments.of(call.arguments or {}))).decode())
    except FleetError as error:
        return _result(str(error), is_error=True)
    except RedisError as error:
        return _result(str(explain(error)), is_error=True)
    except Exception:
        logger.exception("The MCP tool %s failed", call.name)
        return _result("Something went wrong in fleetbus. Its log has the cause.", is_error=True)


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)
