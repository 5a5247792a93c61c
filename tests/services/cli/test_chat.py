import asyncio
import os
import pty
import re
import signal
import termios
from contextlib import asynccontextmanager, suppress

import pytest

from tests.support.agents import Gate, bug_story, call
from tests.support.fleet import FOR_FINANCE, FOR_TECH
from tests.support.processes import FLEETBUS
from tests.support.waiting import until

BOTH = {"support": {"name": "Harbor", "emoji": "🛟"}, "tech": {"name": "Wrench"}}
UP, CTRL_C, CTRL_D, CTRL_L, CTRL_U = "\x1b[A", "\x03", "\x04", "\x0c", "\x15"
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)


@asynccontextmanager
async def chat(fleet, *words, **streams):
    environment = os.environ | fleet.environment | {"TERM": "xterm-256color", "COLUMNS": "120"}
    process = await asyncio.create_subprocess_exec(
        *FLEETBUS, "chat", "--as", "nina", *words, env=environment, **streams
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


class Terminal:
    def __init__(self, handle):
        self._handle, self.raw, self._seen = handle, b"", 0

    def read(self):
        chunk = os.read(self._handle, 65536)
        self.raw += chunk
        if b"\x1b[6n" in chunk:
            self.type("\x1b[40;1R")  # The cursor is on the last row.

    def type(self, keys):
        os.write(self._handle, keys.encode())

    async def shows(self, words, redrawn=False):
        """Waits for them, after what was last waited for. A draft is drawn a change at a time."""

        async def found():
            if redrawn:
                self.type(CTRL_L)
                await asyncio.sleep(0.1)
            text = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", self.raw.decode(errors="ignore"))
            self._seen += (at := text[self._seen :].find(words) + 1)
            return at

        try:
            await until(found, 30)
        except AssertionError:
            pytest.fail(f"No {words!r} in {self.raw[-1500:]}")


@asynccontextmanager
async def on_a_terminal(fleet, *words):
    near, far = pty.openpty()
    termios.tcsetwinsize(far, (40, 120))
    terminal, loop = Terminal(near), asyncio.get_running_loop()
    loop.add_reader(near, terminal.read)
    try:
        async with chat(fleet, *words, stdin=far, stdout=far, stderr=far) as process:
            await terminal.shows("Ctrl-D leaves")
            await until(lambda: b"\x1b[6n" in terminal.raw, 30)
            # The prompt loads its history after it is first drawn, so one key goes there and back.
            terminal.type(CTRL_L)
            await until(lambda: b"\x1b[2J" in terminal.raw, 30)
            yield terminal
            terminal.type(CTRL_D)
            assert await asyncio.wait_for(process.wait(), 30) == 0
            assert b"Traceback" not in terminal.raw and termios.tcgetattr(far)[3] & termios.ECHO
    finally:
        loop.remove_reader(near)
        os.close(near)
        os.close(far)


async def piped(fleet, text, *words):
    async with chat(fleet, *words, **PIPES) as process:
        out, errors = await asyncio.wait_for(process.communicate(text.encode(errors="surrogateescape")), 60)
    return process.returncode, out.decode(), errors.decode()


async def test_markdown_streams_and_ctrl_c_stops_the_turn(staffed, model):
    model.script = lambda _: "It is **bold** for <you> \x1b]0;title\x07 to ask"
    fleet = await staffed(BOTH)
    async with on_a_terminal(fleet, "-p", "support") as terminal:
        model.flowing.clear()
        terminal.type("first\r")
        await terminal.shows("It is bold for <you>", redrawn=True)
        assert not await fleet.events("agent.replied")
        terminal.type(CTRL_C)
        await terminal.shows("Stopped.")
        await until(lambda: model.requests[0].cancelled)

        model.flowing.set()
        terminal.type("second\r")
        await fleet.event("agent.replied")
        await terminal.shows("🛟 Harbor\r\nIt is bold for <you>")
    assert b"\x1b]0;" not in terminal.raw


async def test_tools_approvals_and_late_replies_show_and_the_chat_is_there_next_time(staffed, model):
    model.script = bug_story
    fleet = await staffed({**BOTH, "support": {"approve": ["handoff_task"]}})
    async with on_a_terminal(fleet, "-p", "support") as terminal:
        terminal.type("The export crashes\r")
        name = (await fleet.event("approval.opened")).data.approval
        await terminal.shows(f"Answer /approve {name}")
        terminal.type(f"/approve {name}\r")
        await terminal.shows("✓ handoff_task")
        await terminal.shows("I have passed it to Tech.")
        terminal.type("half a thought")
        await (await fleet.as_person("peter")).do("approve", "H-1")
        await terminal.shows("Good news")
        await terminal.shows("> half a thought", redrawn=True)
        await fleet.idle()
        terminal.type(CTRL_U)

    async with on_a_terminal(fleet, "-p", "Support") as terminal:
        await terminal.shows("> The export crashes")
        await terminal.shows("Good news")
        terminal.type(UP)
        await terminal.shows("/approve", redrawn=True)
        terminal.type("\r")
        await terminal.shows(f"No request called {name}")


async def test_a_pipe_gets_only_the_replies_in_order_and_goes_on_with_the_main_chat(staffed, model):
    fleet = await staffed(BOTH)
    lines = f"\ufeffone\r\n\n{call('remember', text='Tea')}\n/status\ntwo"
    code, out, errors = await piped(fleet, lines, "-p", "support")
    assert (code, errors) == (0, "")
    assert re.fullmatch(r"Echo: one\nResult: Remembered as M-\w+\.\nHarbor is idle\.\n.*\nEcho: two\n", out)
    assert len(await (await fleet.as_person("nina")).messages("support")) == 8
    assert "Did you mean 'support'?" in (await piped(fleet, "hello", "-p", "suport"))[2]
    assert "The input is not UTF-8" in (await piped(fleet, "caf\udce9", "-p", "support"))[2]


async def test_the_front_desk_follows_a_change_of_subject_and_a_group_names_its_speakers(staffed, model):
    model.script = lambda request: "PASS" if request.last.count("Noted") else "Noted."
    fleet = await staffed(BOTH)
    _, out, _ = await piped(fleet, f"{FOR_TECH}\n{FOR_FINANCE}\n")
    assert out.startswith("Wrench: Noted.\n") and "Finance as H-1" in out
    _, out, _ = await piped(fleet, "Any views?\n", "-p", "support,tech")
    assert out.startswith("Harbor: Noted.\n")


async def test_ctrl_c_in_a_pipe_stops_the_turn_too(staffed, model):
    model.script = Gate()
    fleet = await staffed()
    async with chat(fleet, "-p", "support", **PIPES) as process:
        process.stdin.write(b"slow\n")
        await until(lambda: model.requests, 30)
        process.send_signal(signal.SIGINT)
        assert (await fleet.event("turn.ended")).data.ending == "stopped"
        assert await process.wait() == 130 and await process.stderr.read() == b""
