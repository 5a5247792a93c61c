"""The way to one server, which gets only the variables that are named for it."""

import asyncio
import logging
import os
import threading
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from schemas.errors import FleetError
from schemas.toolkits import McpServer
from services.tools.masking import Mask

logger = logging.getLogger(__name__)

# The SDK logs whatever a server sends that it cannot parse, secrets and all.
for _name in ("client", "mcp.client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


async def transport(
    name: str,
    server: McpServer,
    environment: Mapping[str, str],
    folder: Path,
    mask: Mask,
    stack: AsyncExitStack,
) -> Any:
    if missing := [variable for variable in server.variables if not environment.get(variable)]:
        raise FleetError(f"{missing[0]} has no value")
    if server.url:
        token = environment[server.token_env].strip() if server.token_env else None
        # Making one reads the system's certificates. Each request has its own time limit.
        http = await asyncio.to_thread(
            httpx2.AsyncClient, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=None
        )
        await stack.enter_async_context(http)
        return streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
    source, sink = os.pipe()
    threading.Thread(target=_relay, args=(name, source, mask), daemon=True).start()
    program, *arguments = server.command
    variables = {variable: environment[variable] for variable in server.env}
    parameters = StdioServerParameters(command=program, args=arguments, env=variables, cwd=folder)
    return stdio_client(parameters, stack.enter_context(os.fdopen(sink, "w")))


def _relay(name: str, source: int, mask: Mask) -> None:
    with os.fdopen(source, encoding="utf-8", errors="replace") as lines:
        for line in lines:
            logger.info("%s says: %s", name, mask(line).rstrip()[:1000])
