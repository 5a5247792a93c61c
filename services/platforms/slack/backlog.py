"""What a Slack room said since some time, one call a page, so that a rate limit loses no progress."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from services.platforms.errors import Refused
from services.platforms.model import Message, Page
from services.platforms.slack.parsing import milliseconds, timestamp
from services.platforms.slack.web import NAME, Web, next_cursor
from services.platforms.sockets import Json, skipping_unreadable

PAGE = 999
# Slack lists replies only by thread, so threads are found by reading this far back.
THREAD_AGE_MS = 14 * 24 * 3600 * 1000


@dataclass(frozen=True)
class Backlog:
    web: Web
    room: str
    since_ms: int
    parse: Callable[[Sequence[Json]], Awaitable[list[Message]]]

    async def history(
        self, cursor: str | None = None, newer: Sequence[Json] = (), threads: Sequence[str] = ()
    ) -> Page:
        """Slack starts with the newest, so messages are held back until the oldest has come."""
        oldest = timestamp(self.since_ms - THREAD_AGE_MS)
        page = await self.web.get(
            "conversations.history", channel=self.room, oldest=oldest, limit=PAGE, cursor=cursor
        )
        newer = [*newer, *self._since(page, "ts")]
        threads = [*threads, *(raw["ts"] for raw in self._since(page, "latest_reply"))]
        if cursor := next_cursor(page):
            return Page((), partial(self.history, cursor, newer, threads))
        messages = await self.parse(sorted(newer, key=lambda raw: raw["ts"]))
        # A reply that was also sent to the room comes with its thread.
        return Page([message for message in messages if message.thread is None], self._next(sorted(threads)))

    async def _replies(self, threads: Sequence[str], cursor: str | None) -> Page:
        oldest = timestamp(self.since_ms)
        try:
            page = await self.web.get(
                "conversations.replies",
                channel=self.room,
                ts=threads[0],
                oldest=oldest,
                limit=PAGE,
                cursor=cursor,
            )
        except Refused as error:
            if error.code != "thread_not_found":
                raise
            return Page((), self._next(threads[1:]))
        replies = [message for message in await self.parse(self._since(page, "ts")) if message.thread]
        cursor = next_cursor(page)
        return Page(replies, self._next(threads if cursor else threads[1:], cursor))

    def _next(
        self, threads: Sequence[str], cursor: str | None = None
    ) -> Callable[[], Awaitable[Page]] | None:
        return partial(self._replies, threads, cursor) if threads else None

    def _since(self, page: Json, field: str) -> list[Json]:
        found = []
        for raw in page["messages"]:
            with skipping_unreadable(NAME):
                if field in raw and milliseconds(raw[field]) >= self.since_ms:
                    found.append(raw)
        return found
