import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.agents import approval_in, call, result_of
from tests.support.fleet import free_port
from tests.support.waiting import until

NOTES = [sys.executable, str(Path(__file__).with_name("notes_server.py"))]
TOKEN = {"NOTES_TOKEN": "the-notes-token"}


@pytest.fixture
def with_servers(staffed):
    async def start(tools=None, **servers):
        profiles = {"support": {"tools": tools or list(servers)}}
        fleet = await staffed(profiles, tools={"mcp": servers}, environment=TOKEN)
        await until(lambda: has_offered(fleet, servers), seconds=60)
        return fleet

    return start


async def has_offered(fleet, kits):
    return set(kits) <= {event.data.kit for event in await fleet.events("tools.offered")}


@asynccontextmanager
async def listening(port, folder):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*NOTES, str(port)], env=os.environ | TOKEN, cwd=folder) as process:
        try:
            await until(is_listening, seconds=60)
            yield
        finally:
            process.kill()


async def test_a_change_waits_for_approval_and_a_new_tool_is_offered(with_servers, tmp_path, model):
    fleet = await with_servers(notes={"command": NOTES})
    nina = await fleet.as_person("nina")
    await nina.say(call("notes_write", text="Milk"), to="support", conversation="c")
    approval = await approval_in(nina, "c")
    assert not (tmp_path / "notes.txt").exists()
    await nina.say(f"/approve {approval}", conversation="c")
    await nina.hears("c", "Result: Written")
    assert (tmp_path / "notes.txt").read_text() == "Milk"

    async def is_offered():
        return "notes_fresh" in [tool.name for tool in (await fleet.events("tools.offered"))[-1].data.tools]

    await result_of(nina, "notes_grow")
    await until(is_offered)
    assert await result_of(nina, "notes_fresh") == "New" and "notes_fresh" in model.requests[-1].tools


async def test_a_server_that_dies_or_hangs_fails_alone_and_is_replaced(with_servers, tmp_path):
    fleet = await with_servers(
        notes={"command": NOTES, "without_approval": ["die", "write"], "timeout": "1s"},
        absent={"command": ["./no-such-program"]},
    )
    operator = fleet.operator

    async def result(tool, **arguments):
        await operator.say(call(tool, **arguments), to="support", conversation=(name := os.urandom(4).hex()))

        async def results():
            return [text for text in await operator.told(name) if text.startswith("Result: ")]

        return (await until(results, seconds=30))[0].removeprefix("Result: ")

    os.kill(int(await result("notes_pid")), signal.SIGKILL)
    assert await result("notes_write", text="Once") == "Written"
    assert (tmp_path / "notes.txt").read_text() == "Once"
    assert "reports an error" in await result("notes_write", wrong=1)

    frozen = await result("notes_pid")
    hung, other = await asyncio.gather(result("notes_freeze"), result("remember", text="Tea"))
    assert "The server 'notes' failed" in hung and "failed" not in other
    assert (await result("notes_pid")).isdigit()
    with pytest.raises(ProcessLookupError):
        os.kill(int(frozen), 0)
    assert "not known whether" in await result("notes_die")


async def test_a_server_over_http_gets_its_token_and_is_reconnected(with_servers, tmp_path, model):
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    async with listening(port, tmp_path):
        servers = {"notes": {"url": url, "token_env": "NOTES_TOKEN"}, "stranger": {"url": url}}
        operator = (await with_servers(["notes.pid", "stranger"], **servers)).operator
        first = await result_of(operator, "notes_pid")
        assert [name for name in model.requests[-1].tools if name.endswith(("pid", "write"))] == ["notes_pid"]
        assert "You have no tool" in await result_of(operator, "notes_variables")
    async with listening(port, tmp_path):
        assert int(await result_of(operator, "notes_pid")) != int(first)


@pytest.mark.skipif(not os.environ.get("PUBLISHED_MCP"), reason="It installs a package: set PUBLISHED_MCP=1")
@pytest.mark.parametrize("packages", [["mcp-server-time"], ["mcp-server-time", "mcp<2"]])
async def test_a_published_server_works_through_an_agent(with_servers, tmp_path, packages):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", *packages], check=True)
    fleet = await with_servers(time={"command": ["venv/bin/mcp-server-time", "--local-timezone", "UTC"]})
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    assert "T19:00:00+09:00" in await result_of(fleet.operator, "time_convert_time", time="10:00", **zones)
