"""One server's connection: kept up, checked, and made anew when it is lost."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
from mcp import Client, ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.types import Tool, ToolListChangedNotification

from bus.connection import is_outage
from schemas.errors import FleetError

MOST_TOOLS = 1000
_START_S = 120
"""A server may have to install itself first."""
_TRIAL_S = 60
_CHECK_EVERY_S = 30
_PATIENCE_S = 10
_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.1, 30

logger = logging.getLogger(__name__)
T = TypeVar("T")


class Connection:
    def __init__(
        self,
        name: str,
        timeout_s: float,
        transport: Callable[[AsyncExitStack], Awaitable[Any]],
        on_tools: Callable[[list[Tool]], Awaitable[None]],
    ) -> None:
        self._name, self._timeout_s, self._transport, self._on_tools = name, timeout_s, transport, on_tools
        self._client: Client | None = None
        self._is_up, self._needs_check = asyncio.Event(), asyncio.Event()
        self._has_offered = False
        self._delay_s = _FIRST_DELAY_S
        self._trouble = "it is starting"

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """The SDK stops a server's process only if it is cancelled through anyio."""
        scope = anyio.CancelScope()
        task = asyncio.create_task(self._keep(scope))
        try:
            yield
        finally:
            scope.cancel()
            await task

    async def once(self, request: Callable[[Client], Awaitable[T]]) -> T:
        client = await self._connected()
        try:
            return await request(client)
        except (ConnectionClosedError, SessionNotFoundError, RequestTimeoutError):
            # Later calls wait until the server has shown that it is alive, or has been replaced.
            if client is self._client:
                self._is_up.clear()
                self._needs_check.set()
            raise

    async def repeatable(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """A server that died while it was idle is noticed only by the next request."""
        with suppress(ConnectionClosedError, SessionNotFoundError):
            return await self.once(request)
        return await self.once(request)

    async def _connected(self) -> Client:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_up.wait(), _PATIENCE_S)
        if self._client is None or not self._is_up.is_set():
            raise FleetError(f"Not run: the server '{self._name}' is unavailable ({self._trouble}).")
        return self._client

    async def _keep(self, scope: anyio.CancelScope) -> None:
        with scope:
            while True:
                try:
                    await self._serve()
                except Exception as error:  # whatever one server does must not reach the others
                    self._trouble = _reason(error)
                logger.warning("The MCP server '%s' is unavailable (%s).", self._name, self._trouble)
                if not self._has_offered:
                    # Turns would otherwise go on waiting for its list.
                    await self._offer([])
                await asyncio.sleep(self._delay_s)
                self._delay_s = min(self._delay_s * 2, _LONGEST_DELAY_S)

    async def _serve(self) -> None:
        with anyio.fail_after(_START_S) as starting:
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack), message_handler=self._heard, cache=None)
                await stack.enter_async_context(client)
                starting.deadline = math.inf
                listening = await stack.enter_async_context(anyio.create_task_group())
                listening.start_soon(self._listen, client)
                stack.callback(self._is_up.clear)
                self._client = client
                while True:
                    await self._check(client)

    async def _check(self, client: Client) -> None:
        """Asking for its tools also shows that it is alive, in every version of the protocol."""
        self._needs_check.clear()
        with anyio.fail_after(self._timeout_s):
            tools = await _all_tools(client)
        self._trouble = "it is not answering"
        self._is_up.set()
        await self._offer(tools)
        self._delay_s = _FIRST_DELAY_S
        with anyio.move_on_after(_CHECK_EVERY_S):
            await self._needs_check.wait()

    async def _offer(self, tools: list[Tool]) -> None:
        try:
            await self._on_tools(tools)
            self._has_offered = True
        except Exception as error:
            # With Redis away, the next check offers them.
            if not is_outage(error):
                raise

    async def _listen(self, client: Client) -> None:
        """Since 2026, a server announces changes only to a client that has asked for them."""
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            async with client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._needs_check.set()
        self._needs_check.set()

    async def _heard(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._needs_check.set()


async def tools_of(transport: Callable[[AsyncExitStack], Awaitable[Any]]) -> list[Tool]:
    """Connects once, to try a server out."""
    try:
        with anyio.fail_after(_TRIAL_S):
            async with AsyncExitStack() as stack, Client(await transport(stack), cache=None) as client:
                return await _all_tools(client)
    except Exception as error:
        raise FleetError(f"The server is unavailable ({_reason(error)}).") from None


async def _all_tools(client: Client) -> list[Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MOST_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > MOST_TOOLS:
        raise FleetError(f"it has more than {MOST_TOOLS:,} tools")
    return tools


def _reason(error: BaseException) -> str:
    """A server's own words could hold a secret."""
    match error:
        case BaseExceptionGroup():
            return _reason(error.exceptions[0])
        case FleetError():
            return str(error)
        case TimeoutError():
            return "it did not answer in time"
        case FileNotFoundError() | PermissionError():
            return f"its command cannot be run: {error.strerror}"
        case ConnectionClosedError():
            return "the connection was closed or refused"
        case MCPError():
            return f"it answered with error {error.code}; check its address and token"
        case _:
            return type(error).__name__
