"""Server-sent events."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from aiohttp import web
from pydantic_core import to_json

from bus.log import START
from services.desk.trails import EVENT_ID
from services.web.gate import BUS

STREAMS = web.AppKey("streams", set[asyncio.Task[Any]])

_HEARTBEAT_S = 15
# The client then comes back with `Last-Event-ID`, and its token and rights are checked again.
_LIFETIME_S = 60


async def place(request: web.Request) -> str:
    """The id of the event after which the stream starts."""
    after = request.headers.get("Last-Event-ID") or request.query.get("after", "")
    return after if EVENT_ID.fullmatch(after) else await end_of_log(request)


async def end_of_log(request: web.Request) -> str:
    return next((stored.id for stored in await request.app[BUS].log.latest(1)), START)


async def send(
    request: web.Request, take: Callable[[], Awaitable[dict[str, Any]]], after: str
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})
    await response.prepare(request)
    task, until = asyncio.current_task(), time.monotonic() + _LIFETIME_S
    assert task is not None
    request.app[STREAMS].add(task)
    task.add_done_callback(request.app[STREAMS].discard)
    with suppress(ConnectionError, TimeoutError):
        async with asyncio.timeout(_LIFETIME_S + 2 * _HEARTBEAT_S):
            await response.write(f"retry: 200\nid: {after}\n\n".encode())
            while time.monotonic() < until:
                await response.write(await _frame(take))
    return response


async def end_all(app: web.Application) -> None:
    for task in app[STREAMS]:
        task.cancel()


async def _frame(take: Callable[[], Awaitable[dict[str, Any]]]) -> bytes:
    try:
        update = await asyncio.wait_for(take(), _HEARTBEAT_S)
    except TimeoutError:
        return b":\n\n"
    return (
        (f"id: {update['id']}\n".encode() if "id" in update else b"") + b"data: " + to_json(update) + b"\n\n"
    )
