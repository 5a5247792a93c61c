"""The fleet goes on after its backup and is then lost. The restored one does that work again."""

import itertools
from contextlib import aclosing

import pytest

from bus import backup
from services.cli.running.host import WORKERS
from services.tools.kits.youtrack import writing
from services.tools.tool import tool
from tests.standins.model import Calls
from tests.standins.webhook import Webhooks
from tests.standins.youtrack import YouTrack
from tests.support.agents import approval_in, call, reply_to, staffed_charter
from tests.support.chat import SERVERS, Office
from tests.support.fleet import CHARTER
from tests.support.waiting import until

CREATE = call("youtrack_create", summary="Order coffee")


async def back_up(fleet, once_queued):
    async def is_queued():
        return (await fleet.bus.backlog()).get(once_queued)

    await until(is_queued)
    await backup.back_up(fleet.bus, fleet.folder / "backup")


async def lose_and_restore(fleet, went_on=True):
    if went_on:
        await fleet.idle()
    await fleet.stop(*WORKERS)
    await fleet.bus.redis.flushall()
    async with aclosing(fleet.site.unopened_bus()) as bus:
        await backup.restore(bus, fleet.folder / "backup")
    await fleet.start(*WORKERS)
    await fleet.idle()


@pytest.fixture
async def youtrack():
    async with YouTrack() as server:
        server.project("OPS", "Office")
        yield server


@pytest.fixture
def equipped(staffed, youtrack):
    def start(**profile):
        section = {"url": youtrack.url, "token_env": "YOUTRACK", "projects": ["OPS"]}
        return staffed(
            {"support": {"tools": ["youtrack"]} | profile},
            tools={"youtrack": section},
            environment={"YOUTRACK": youtrack.token},
        )

    return start


@pytest.mark.parametrize("platform", SERVERS)
@pytest.mark.parametrize(("worker", "queue"), [("router", "router"), ("notifier", "chat")])
async def test_nothing_is_posted_to_chat_twice(platform, worker, queue, model, start_fleet):
    numbers = itertools.count()

    def script(request):
        if request.last_role == "tool" or "Thanks" in request.last:
            return f"Wording {next(numbers)}"
        file = {"name": "notes.txt", "content": "Notes"}
        task = {"to_department": "tech", "title": "Export crashes", "context": "Click Export."}
        return Calls(("send_file", file), ("handoff_task", task))

    model.script = script
    with SERVERS[platform]() as server:
        office = Office(server)
        charter = office.charter(office.account(profile="support"))
        fleet = await start_fleet(
            staffed_charter(model, {"support": {}}, charter), environment=office.environment
        )
        await until(server.listeners)
        await fleet.stop(worker)
        thread = office.mention(office.nina, "The export crashes")
        await fleet.event("turn.ended" if worker == "notifier" else "message.received")
        await back_up(fleet, queue)
        await fleet.start(worker)
        await office.hears("Wording")
        await fleet.idle()
        posted = office.texts()
        assert office.holding("H-1", office.tech) and await fleet.events("agent.file_sent")

        await lose_and_restore(fleet)

        assert len(await fleet.events("agent.replied")) == 1
        assert office.texts() == posted
        office.mention(office.nina, "Thanks", thread=thread)
        await until(lambda: len(office.holding("Wording")) == 2)
        await fleet.stop(*WORKERS)


async def test_a_webhook_gets_the_same_key_for_the_same_news_only(start_fleet):
    async with Webhooks() as hooks:
        fleet = await start_fleet(
            CHARTER.replace("[peter]", f"[peter]\n    notification_webhook: {hooks.url('tech')}")
        )
        await fleet.stop("notifier")
        await fleet.operator.open("tech")
        await back_up(fleet, "notifier")
        await fleet.start("notifier")
        await fleet.operator.do("comment", "H-1", note="Any news?")

        await lose_and_restore(fleet)
        for _ in range(2):
            await fleet.operator.do("comment", "H-1", note="Any news?")
        await fleet.idle()

    opened, comment, opened_again, *comments = [
        each.headers["Idempotency-Key"] for each in hooks.accepted["tech"]
    ]
    assert opened == opened_again
    assert len({opened, comment, *comments}) == 4


@pytest.mark.parametrize("worker", ["router", "tools"])
@pytest.mark.parametrize("went_on", [True, False])
async def test_each_ticket_is_opened_once(equipped, youtrack, worker, went_on):
    fleet = await equipped()
    await fleet.stop(worker)
    sent = await fleet.operator.say(f"{CREATE}\n{CREATE.replace('coffee', 'tea')}", to="support")
    await back_up(fleet, worker)
    if went_on:
        await fleet.start(worker)

    await lose_and_restore(fleet, went_on)

    assert "Created" in await reply_to(fleet.operator, sent)
    assert sorted(each["summary"] for each in youtrack.issues.values()) == ["Order coffee", "Order tea"]


async def test_a_change_that_cannot_be_looked_for_is_not_made_again(equipped, youtrack, monkeypatch):
    monkeypatch.setattr(writing, "tool", lambda effect, recover=None: tool(effect))
    fleet = await equipped()
    await fleet.stop("router")
    sent = await fleet.operator.say(CREATE, to="support")
    await back_up(fleet, "router")
    await fleet.start("router")

    await lose_and_restore(fleet)

    assert "not known" in await reply_to(fleet.operator, sent)
    assert len(youtrack.issues) == 1
    assert "Created" in await reply_to(fleet.operator, await fleet.operator.say(CREATE, to="support"))


async def test_a_call_that_is_approved_again_is_made_once(equipped, youtrack):
    fleet = await equipped(approve=["youtrack_create"])
    sent = await fleet.operator.say(CREATE, to="support", conversation="c")
    approve = f"/approve {await approval_in(fleet.operator, 'c')}"
    await backup.back_up(fleet.bus, fleet.folder / "backup")
    await fleet.operator.say(approve, conversation="c")

    await lose_and_restore(fleet)
    await fleet.operator.say(approve, conversation="c")

    assert "Created" in await reply_to(fleet.operator, sent)
    assert len(youtrack.issues) == 1


async def test_a_scheduled_run_that_is_done_again_changes_nothing_twice(equipped, youtrack):
    fleet = await equipped()
    job = {"profile": "support", "schedule": "in 2s", "prompt": CREATE}
    (await fleet.operator.post("/api/jobs", job)).expect(201)
    await backup.back_up(fleet.bus, fleet.folder / "backup")
    await fleet.event("job.run_ended")

    await lose_and_restore(fleet)

    assert (await fleet.event("tool.finished")).data.result == "changed"
    assert len(youtrack.issues) == 1


async def test_a_new_answer_after_a_restore_is_not_taken_for_one_that_was_lost(staffed, youtrack):
    section = {"url": youtrack.url, "token_env": "YOUTRACK", "projects": ["OPS"]}
    fleet = await staffed(
        {"support": {}, "tech": {"tools": ["youtrack"]}},
        departments={"tech": {"initial_status": "ready"}},
        tools={"youtrack": section},
        environment={"YOUTRACK": youtrack.token},
    )
    question = call("ask_requester", question="What shall I order?")
    await fleet.operator.open("tech", context=f"Please\n{question}", conversation="c")
    await fleet.operator.hears("c", "What shall I order?")
    await fleet.idle()
    await backup.back_up(fleet.bus, fleet.folder / "backup")
    await fleet.operator.say(f"This:\n{CREATE}", conversation="c")

    await lose_and_restore(fleet)
    await fleet.operator.say(f"This:\n{CREATE.replace('coffee', 'tea')}", conversation="c")
    await fleet.idle()

    assert sorted(each["summary"] for each in youtrack.issues.values()) == ["Order coffee", "Order tea"]


@pytest.mark.parametrize("platform", SERVERS)
async def test_the_news_of_a_command_that_was_still_unread_is_posted_once(platform, start_fleet):
    with SERVERS[platform]() as server:
        office = Office(server)
        fleet = await start_fleet(office.charter(), environment=office.environment)
        await until(server.listeners)
        await fleet.operator.open("tech")
        await fleet.idle()
        await fleet.stop("router")
        office.dm(office.peter, "!approve H-1")
        await fleet.event("message.received")
        await back_up(fleet, "router")
        await fleet.start("router")
        await office.hears("approved")
        await fleet.idle()
        posted = office.texts()

        await lose_and_restore(fleet)

        assert office.texts() == posted
        await fleet.stop(*WORKERS)
