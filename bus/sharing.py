"""Calls that come while a round trip to Redis is under way share the next one."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar

from bus.connection import is_outage

Q = TypeVar("Q")
A = TypeVar("A")

BATCH = 128
"""A script blocks every other client, and larger batches are no quicker, so a batch stops growing here."""


class Shared(Generic[Q, A]):
    """Wraps a function that gives one answer for each question, in order."""

    def __init__(self, answer: Callable[[list[Q]], Awaitable[list[A]]]) -> None:
        self._answer = answer
        self._waiting: deque[tuple[Sequence[Q], asyncio.Future[list[A]]]] = deque()
        self._sender: asyncio.Task[None] | None = None

    async def __call__(self, questions: Sequence[Q]) -> list[A]:
        result: asyncio.Future[list[A]] = asyncio.get_running_loop().create_future()
        self._waiting.append((questions, result))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return await result

    async def _send_all(self) -> None:
        while self._waiting:
            batch, size = [], 0
            while self._waiting and size < BATCH:
                batch.append(self._waiting.popleft())
                size += len(batch[-1][0])
            await self._send(batch)

    async def _send(self, batch: list[tuple[Sequence[Q], asyncio.Future[list[A]]]]) -> None:
        try:
            answers = iter(await self._answer([each for questions, _ in batch for each in questions]))
        except Exception as error:
            if len(batch) > 1 and not is_outage(error):
                # One damaged key must not fail the others who happened to share its batch.
                for call in batch:
                    await self._send([call])
                return
            for _, result in batch:
                if not result.done():
                    result.set_exception(error)
            return
        for questions, result in batch:
            own = list(islice(answers, len(questions)))
            if not result.done():
                result.set_result(own)
