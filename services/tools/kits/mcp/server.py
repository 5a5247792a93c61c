"""A server's tools as a kit: their names, who approves them, and their results as text."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, MCPError, RequestTimeoutError, SessionNotFoundError, types

from schemas.errors import FleetError
from schemas.events.tools import ToolSpec
from schemas.sections import milliseconds
from schemas.toolkits import McpServer
from services.tools.kits.mcp.connection import Connection
from services.tools.kits.mcp.transports import transport
from services.tools.masking import Mask
from services.tools.tool import Context, Tool, Uncertain, parse_object
from services.tools.toolbox import Toolbox

_NAME_CHARS = 64
"""The most that every provider takes."""
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class Server:
    def __init__(
        self,
        name: str,
        settings: McpServer,
        environment: Mapping[str, str],
        folder: Path,
        toolbox: Toolbox,
        mask: Mask,
    ) -> None:
        self._name, self._settings, self._toolbox, self._mask = name, settings, toolbox, mask
        self._timeout_s = milliseconds(settings.timeout) / 1000
        way = partial(transport, name, settings, environment, folder, mask)
        self.connection = Connection(name, self._timeout_s, way, self._offer)
        toolbox.expect(name)

    async def _offer(self, tools: list[types.Tool]) -> None:
        await self._toolbox.offer(self._name, map(self._tool, tools))

    def _tool(self, tool: types.Tool) -> Tool:
        spec = ToolSpec(
            name=_model_name(self._mask(f"{self._name}_{tool.name}")),
            description=self._mask(tool.description or tool.name),
            parameters=self._mask.within(tool.input_schema),
        )
        if tool.annotations and tool.annotations.read_only_hint:
            return Tool(spec, parse_object, partial(self._read, tool.name), "reads")
        is_waived = not {"*", tool.name}.isdisjoint(self._settings.without_approval)
        run = partial(self._change, tool.name)
        return Tool(spec, parse_object, run, "changes", lambda *_: None if is_waived else "asker")

    async def _read(self, name: str, _: Context, arguments: dict[str, Any]) -> str:
        try:
            return _text(await self.connection.repeatable(partial(self._call, name, arguments)))
        except MCPError as error:
            raise FleetError(f"The server '{self._name}' failed: {error.message}") from None

    async def _change(self, name: str, _: Context, arguments: dict[str, Any]) -> str:
        try:
            # Sent to a server that is already dead, the call would have an unknown outcome.
            await self.connection.repeatable(self._probe)
        except MCPError:
            raise FleetError(f"Not run: the server '{self._name}' is not answering.") from None
        try:
            return _text(await self.connection.once(partial(self._call, name, arguments)))
        except MCPError as error:
            if error.code in _REFUSALS or isinstance(error, SessionNotFoundError):
                raise FleetError(f"The server '{self._name}' refused: {error.message}") from None
            raise Uncertain from None

    async def _probe(self, client: Client) -> None:
        with anyio.move_on_after(self._timeout_s):
            await client.list_tools()
            return
        raise RequestTimeoutError(types.REQUEST_TIMEOUT, "No answer")

    async def _call(self, name: str, arguments: dict[str, Any], client: Client) -> types.CallToolResult:
        return await client.call_tool(name, arguments, read_timeout_seconds=self._timeout_s)


def _model_name(name: str) -> str:
    plain = re.sub("[^A-Za-z0-9_-]", "_", name)
    if len(plain) <= _NAME_CHARS:
        return plain
    return f"{plain[: _NAME_CHARS - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _text(result: types.CallToolResult) -> str:
    text = "\n".join(map(_part, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if result.is_error:
        raise FleetError(f"The tool reports an error: {text}")
    return text or "Done, with nothing to report."


def _part(content: types.ContentBlock) -> str:
    match content:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"{content.name}: {content.uri}"
        case _:
            return f"[Left out: {content.type} content, which is not text.]"
