"""The chat on a terminal. The prompt is always open: what is under way is drawn above it."""

import asyncio
import time
from functools import lru_cache

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from redis.exceptions import RedisError
from rich.console import Console, Group, RenderableType
from rich.text import Text

from bus.connection import explain
from schemas.errors import FleetError
from services.cli.chatting import looks
from services.cli.chatting.chat import Chat
from services.cli.terminal import plain

_LINES_SHOWN = 20
_SPINNER, _FRAME_S = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", 0.1
_LEAVING = ("/quit", "/exit")


class Screen:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._charter, self._console = chat, chat.caller.charter, Console()
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._drawn = lru_cache(maxsize=1)(self._draw)
        self._prompt: PromptSession[None] = PromptSession(
            self._above_the_cursor,
            # The conversation is the history, so nothing that was typed is kept outside the log.
            history=InMemoryHistory(
                [plain(said["text"]) for said in chat.earlier if said["role"] == "person"]
            ),
            key_bindings=self._keys(),
            erase_when_done=True,
        )

    async def run(self) -> None:
        self._console.print(looks.title(self._charter, self._chat.to))
        for said in self._chat.earlier[-_LINES_SHOWN:]:
            self._console.print(looks.line(self._charter, said))
        async with asyncio.TaskGroup() as tasks:
            helpers = [tasks.create_task(each) for each in (self._show(), self._send(), self._spin())]
            try:
                await self._prompt.prompt_async()
            except EOFError:
                await self._outbox.join()
            for helper in helpers:
                helper.cancel()

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter", filter=~is_searching)
        def send(press: KeyPressEvent) -> None:
            text = press.current_buffer.text.strip()
            press.current_buffer.reset(append_to_history=True)
            if text.lower() in _LEAVING:
                press.app.exit(exception=EOFError)
            elif text:
                self._outbox.put_nowait(text)

        @keys.add("escape", "enter")
        def new_line(press: KeyPressEvent) -> None:
            press.current_buffer.insert_text("\n")

        @keys.add("c-c", filter=~is_searching)
        @keys.add("<sigint>")
        def stop(press: KeyPressEvent) -> None:
            if self._chat.activity.is_busy:
                self._outbox.put_nowait("/stop")
            elif press.current_buffer.text:
                press.current_buffer.reset()
            else:
                press.app.exit(exception=EOFError)

        return keys

    async def _send(self) -> None:
        while True:
            text = await self._outbox.get()
            try:
                await self._chat.send(text)
            except (FleetError, RedisError) as error:
                why = explain(error) if isinstance(error, RedisError) else error
                self._print([Text(plain(f"Not sent. {why} The up arrow brings it back.\n"), "red")])
            self._outbox.task_done()

    async def _show(self) -> None:
        while True:
            finished: list[RenderableType] = []
            for update in await self._chat.news():
                if update["kind"] == "message":
                    finished.append(looks.line(self._charter, update))
                elif update["kind"] == "tool" and update["state"] != "started":
                    finished.append(looks.tool(update))
            self._print(finished)

    async def _spin(self) -> None:
        while True:
            await asyncio.sleep(_FRAME_S)
            if self._chat.activity.is_busy and not self._chat.activity.approvals:
                self._prompt.app.invalidate()

    def _print(self, parts: list[RenderableType]) -> None:
        """The library's own way leaves raw mode meanwhile, and a key that is pressed then can be lost."""
        if parts:
            self._prompt.app.renderer.erase()
            self._console.print(Group(*parts))
        self._prompt.app.invalidate()

    def _above_the_cursor(self) -> ANSI:
        activity, lines = self._chat.activity, []
        if activity.draft and activity.agent:
            # Only the end of a long draft fits. The whole reply is printed once it is in the log.
            drawn = self._drawn(activity.agent, activity.draft, self._console.width)
            lines += drawn[-max(self._console.height - 4, 1) :]
        if activity.is_busy:
            lines.append(f"\x1b[2m{plain(self._doing())}\x1b[0m")
        return ANSI("\n".join([*lines, "> "]))

    def _draw(self, agent: str, draft: str, width: int) -> list[str]:
        with self._console.capture() as capture:
            self._console.print(looks.reply(self._charter, agent, draft), width=width - 1)
        return capture.get().splitlines()

    def _doing(self) -> str:
        activity = self._chat.activity
        if activity.approvals:
            return f"Waiting for an answer to {', '.join(sorted(activity.approvals))}"
        frame = _SPINNER[int(time.monotonic() / _FRAME_S) % len(_SPINNER)]
        if activity.agent is None:
            return f"{frame} Sent"
        tools = ", ".join(dict.fromkeys(activity.tools.values()))
        doing = f"using {tools}" if tools else "writing" if activity.draft else "thinking"
        return f"{frame} {self._chat.name_of(activity.agent)} is {doing}"
