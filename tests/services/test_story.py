"""Support hands a bug to Tech and tells the customer when it is fixed, with every worker a real process."""

import asyncio
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.standins.model import Model
from tests.support.agents import bug_story, staffed_charter
from tests.support.processes import Sandbox, wait_for
from tests.support.waiting import until

KEYS = {"SUPPORT_KEY": "the-key-of-support", "TECH_KEY": "the-key-of-tech"}
WORKERS = {
    ("router",): (),
    ("handoff",): (),
    ("conversation",): (),
    ("tools",): (),
    ("notifier",): (),
    ("agent", "--department", "support"): ("SUPPORT_KEY",),
    ("agent", "--department", "tech"): ("TECH_KEY",),
}
STEPS = [
    ("handoff.opened", "agent:support"),
    ("handoff.approved", "peter"),
    ("handoff.claimed", "agent:tech"),
    ("handoff.completed", "agent:tech"),
    ("handoff.closed", "agent:support"),
]


@pytest.fixture
async def profiles():
    """Each department has a server of its own, which refuses the other's key."""
    async with (
        Model(bug_story, key=KEYS["SUPPORT_KEY"]) as one,
        Model(bug_story, key=KEYS["TECH_KEY"]) as two,
    ):
        yield {
            "support": {"base_url": one.url, "api_key_env": "SUPPORT_KEY"},
            "tech": {"base_url": two.url_for("anthropic"), "api": "anthropic", "api_key_env": "TECH_KEY"},
        }
        assert one.refused == two.refused == []


@contextmanager
def dying(words, environment, log):
    command = [sys.executable, "-m", "tests.support.dying", "worker", *words]
    with log.open("a") as stream:
        process = subprocess.Popen(
            command, env=environment, stdout=stream, cwd=Path(__file__).parents[2], start_new_session=True
        )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


async def test_it_answers_once_on_one_trail_though_killed_before_and_after_every_commit(
    start_fleet, model, profiles, tmp_path
):
    fleet = await start_fleet(staffed_charter(model, profiles), workers=("web", "cron"))
    nina, peter = await fleet.as_people("nina", "peter")
    log = tmp_path / "deaths"

    async def is_quiet():
        return not any((await fleet.bus.backlog()).values())

    with ExitStack() as processes:
        for words, own in WORKERS.items():
            keys = {name: KEYS[name] for name in own}
            processes.enter_context(dying(words, os.environ | fleet.environment | keys, log))
        sent = await nina.say("The export crashes", to="support", conversation="c")
        await until(is_quiet, 120)
        (await peter.post("/api/handoffs/H-1/approve")).expect(200, 202)
        await until(is_quiet, 120)

    assert (await nina.handoff("H-1"))["status"] == "done"
    lines = await nina.messages("c")
    replies = [line["text"] for line in lines if line["role"] == "agent"]
    assert replies == ["I have passed it to Tech.", "Good news: it is fixed in 4.2."]
    assert len({line["text"] for line in lines}) == len(lines)
    story = [event for event in await fleet.events() if event.person in ("nina", "peter")]
    assert {event.trail for event in story} == {sent["trail"]}
    assert [(event.data.type, event.actor) for event in story if event.data.type in dict(STEPS)] == STEPS
    written = Counter(event.data.type for event in story)
    assert (written["model.answered"], written["tool.result_accepted"], written["turn.ended"]) == (4, 2, 3)

    # Bar the two people's events and a timer's, each was the last thing that some process did.
    del written["message.agent_missed"]
    deaths = [line.split() for line in log.read_text().splitlines()]
    committed = Counter(kind for _, moment, *kinds in deaths if moment == "after" for kind in kinds)
    assert written - committed == Counter(["message.received", "handoff.change_requested"])
    moments = Counter(moment for _, moment, *_ in deaths)
    assert moments["before"] == moments["after"]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the processes' environments from /proc.")
async def test_each_process_of_up_holds_only_its_own_secrets(model, profiles):
    secrets = KEYS | {"HOOK": model.url, "YOUTRACK_TOKEN": "for-tools", "UNUSED_KEY": "for-nobody"}
    charter = staffed_charter(
        model,
        profiles,
        departments={"office": {"notification_webhook_env": "HOOK"}},
        tools={"youtrack": {"url": model.url, "projects": ["WEB"]}},
    )

    def story():
        with Sandbox(charter) as box:
            (box.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in secrets.items()))
            up, values = box.up(), secrets | {"token": box.token}
            assert "H-1" in box.text("ask", "The export crashes", "--to", "support")
            box.text("handoff", "approve", "H-1", "--as", "peter")
            wait_for(lambda: box.http("GET", "/api/handoffs/H-1")[1]["status"] == "done")
            assert not any(value in up.log + box.text("events", "--json") for value in KEYS.values())
            held = {name: Path(f"/proc/{pid}/environ").read_text() for name, pid in up.children().items()}
        return {process: {name for name in values if values[name] in held[process]} for process in held}

    assert await asyncio.to_thread(story) == {
        "redis": set(),
        "core": set(),
        "edge": {"HOOK", "token"},
        "agent": {"SUPPORT_KEY", "TECH_KEY"},
        "tools": {"YOUTRACK_TOKEN"},
    }
