"""What both platforms read out of earlier messages."""

from collections.abc import Iterable

from services.platforms.model import Message

# How far the fleet's clock may be from a platform's.
CLOCK_SKEW_MS = 120_000


def latest_of_thread(oldest_first: Iterable[Message], limit: int, after_ms: int) -> list[Message]:
    """The first message says what a thread is about, so it is kept before older replies."""
    # A page repeats messages when the thread grows while it is read.
    said = {m.id: m for m in oldest_first if m.sent_ms > after_ms and m.noise not in ("system", "encrypted")}
    first = [message for message in said.values() if message.thread is None][:limit]
    replies = [message for message in said.values() if message.thread is not None]
    return first + replies[max(0, len(replies) - (limit - len(first))) :]


def has_upload(messages: Iterable[Message], name: str, size: int, thread: str | None) -> bool:
    return any(
        (file.name, file.size) == (name, size)
        for message in messages
        if message.noise == "own" and message.thread == thread
        for file in message.files
    )
