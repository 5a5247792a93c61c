"""Sends steps to Redis. Those that come while a commit is under way share the next one, and its disk sync."""

import asyncio
from collections import deque
from collections.abc import Sequence

from pydantic_core import to_json
from redis.asyncio import Redis

from bus.connection import Script, is_outage, lua
from bus.keys import Keys
from bus.step import Step

# A script blocks every other client, so a batch stops growing here.
BATCH_STEPS = 128

Waiter = tuple[Sequence[Step], asyncio.Future[list[str]]]


class Committer:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._script: Script = redis.register_script(lua("commit"))
        self._shared_types = {
            keys.log: "stream",
            keys.backlog: "hash",
            keys.timers: "zset",
            keys.timer_actions: "hash",
            keys.timer_bell: "list",
            keys.spilled: "hash",
        }
        self._waiting: deque[Waiter] = deque()
        self._sender: asyncio.Task[None] | None = None

    async def __call__(self, steps: Sequence[Step]) -> list[str]:
        """Each step's first event id. After an error the outcome is unknown, and a repeat is safe."""
        result: asyncio.Future[list[str]] = asyncio.get_running_loop().create_future()
        self._waiting.append((steps, result))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return await result

    async def _send_all(self) -> None:
        while self._waiting:
            batch, size = [], 0
            while self._waiting and size < BATCH_STEPS:
                batch.append(self._waiting.popleft())
                size += len(batch[-1][0])
            await self._send(batch)

    async def _send(self, batch: list[Waiter]) -> None:
        try:
            ids = iter(await self._run([step for steps, _ in batch for step in steps]))
        except Exception as error:
            if len(batch) > 1 and not is_outage(error):
                # One damaged key or unwritable step must not fail the others who happened to share its batch.
                for waiter in batch:
                    await self._send([waiter])
                return
            for _, result in batch:
                if not result.done():
                    result.set_exception(error)
            return
        for steps, result in batch:
            own = [next(ids) for _ in steps]
            if not result.done():
                result.set_result(own)

    async def _run(self, steps: list[Step]) -> list[str]:
        types = dict(self._shared_types)
        for step in steps:
            types |= step.types
        plan = to_json([step.operations for step in steps])
        ids: list[str] = await self._script(list(types), [to_json(list(types.values())), plan])
        return ids
