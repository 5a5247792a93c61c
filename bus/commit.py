"""Sends steps to Redis. Those that come while a commit is under way share the next one, and its disk sync."""

from collections.abc import Sequence

from pydantic_core import to_json
from redis.asyncio import Redis

from bus.connection import Script, lua
from bus.keys import Keys
from bus.sharing import Shared
from bus.step import Step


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
        self._together = Shared(self._run)

    async def __call__(self, steps: Sequence[Step]) -> list[str]:
        """Each step's first event id. After an error the outcome is unknown, and a repeat is safe."""
        return await self._together(steps)

    async def _run(self, steps: list[Step]) -> list[str]:
        types = dict(self._shared_types)
        for step in steps:
            types |= step.types
        plan = to_json([step.operations for step in steps])
        ids: list[str] = await self._script(list(types), [to_json(list(types.values())), plan])
        return ids
