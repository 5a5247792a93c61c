"""The chat with no terminal: a message a line in, and the replies out as plain text."""

import asyncio
import sys
import threading
from contextlib import suppress

from schemas.errors import FleetError
from schemas.text_file import as_text
from services.cli.chatting.chat import Chat
from services.cli.terminal import say
from services.desk.messages import Receipt

_PATIENCE_S, _AGENT_PATIENCE_S = 30, 600


async def run(chat: Chat) -> None:
    lines, changed = _lines(), asyncio.Event()
    printer = asyncio.create_task(_print_replies(chat, changed))
    try:
        while (line := await lines.get()) is not None:
            if (text := as_text(line, "The input")).strip():
                await _until_answered(chat, await chat.send(text), changed)
    except asyncio.CancelledError:
        if chat.activity.is_busy:
            await chat.send("/stop")
        raise
    finally:
        printer.cancel()


def _lines() -> asyncio.Queue[bytes | None]:
    """A thread reads them, since a file cannot be awaited. It must not keep the command from ending."""
    lines: asyncio.Queue[bytes | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def read() -> None:
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            for line in stream:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    return lines


async def _print_replies(chat: Chat, changed: asyncio.Event) -> None:
    while True:
        for update in await chat.news():
            if update["kind"] == "message" and update["role"] != "person":
                is_named = update["role"] == "agent" and update["author"] != chat.to
                # A reader such as `head` may have had enough.
                with suppress(BrokenPipeError):
                    say(f"{chat.name_of(update['author'])}: {update['text']}" if is_named else update["text"])
        changed.set()


async def _until_answered(chat: Chat, receipt: Receipt, changed: asyncio.Event) -> None:
    while not chat.activity.is_done_with(receipt.event):
        changed.clear()
        try:
            await asyncio.wait_for(changed.wait(), _AGENT_PATIENCE_S if chat.activity.turns else _PATIENCE_S)
        except TimeoutError:
            advice = f"Are the workers running? Follow it with: fleetbus trail {receipt.trail}"
            raise FleetError(f"The message is safe, but has no answer yet. {advice}", "unavailable") from None
