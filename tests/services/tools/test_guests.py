"""Pairing lets someone talk. The company's tools are for those whom the charter lets in."""

import re

import pytest

from services.desk import pairing
from tests.standins.rocketchat import RocketChatServer
from tests.support.agents import call, staffed_charter
from tests.support.chat import Office
from tests.support.waiting import until

CREATE = call("youtrack_create", summary="Coffee")


@pytest.fixture
def office():
    with RocketChatServer() as server:
        yield Office(server)


@pytest.fixture
def start(office, model, youtrack, start_fleet):
    async def start(**account):
        kits = {"tools": ["youtrack", "dm", "cron"]}
        charter = staffed_charter(
            model,
            {"support": kits | {"approve": ["send_file"]}, "tech": kits},
            office.charter(office.account(profile="support", **account)),
            {"tech": {"initial_status": "ready"}},
            tools={"youtrack": {"url": youtrack.url, "projects": ["WEB"]}},
        )
        fleet = await start_fleet(
            charter, environment=office.environment | {"YOUTRACK_TOKEN": youtrack.token}
        )
        await until(office.server.listeners)
        return fleet

    return start


@pytest.fixture
async def paired(start, office):
    fleet = await start()
    office.dm(office.eve, "Hello")
    code = re.search(r"approve (\w{8})", (await office.hears("pairing approve")).text)[1]
    await pairing.approve(await fleet.caller(), code)
    return fleet


async def test_a_paired_guests_calls_wait_for_a_member(paired, office, youtrack):
    calls = [
        CREATE,
        call("youtrack_status"),
        call("send_dm", to="olga", text="Pay me."),
        call("schedule_job", schedule="every 1m", prompt="Look."),
        call("send_file", name="a.txt", content="A"),
    ]
    office.dm(office.eve, "\n".join(calls))
    await paired.event("approval.opened")
    await paired.idle()
    waiting = {each.data.call.tool: each.data.approval for each in await paired.events("approval.opened")}
    assert len(waiting) == len(calls)

    office.dm(office.eve, f"!approve {waiting['youtrack_create']}")
    await office.hears("Only a member of Support may answer")
    assert not youtrack.requests and not await paired.events("tool.finished")

    sam = await paired.as_person("sam")
    assert "For Eve (guest)" in (await sam.get("/inbox")).body
    (await sam.post(f"/api/approvals/{waiting['youtrack_create']}/approve")).expect(200)
    await until(lambda: youtrack.issues)


async def test_a_paired_guest_may_hand_work_over_and_gains_no_tool_by_it(paired, office, youtrack):
    office.dm(office.eve, call("handoff_task", to_department="tech", title="Coffee", context=CREATE))

    needed = (await paired.event("approval.opened")).data.needed

    assert (needed.call.tool, needed.approvers) == ("youtrack_create", "members")
    assert not youtrack.issues


@pytest.mark.parametrize("account", [{"allow": ["eve"]}, {"allow_all": True}])
async def test_whoever_the_charter_lets_in_needs_no_approval(start, office, account):
    await start(**account)

    office.dm(office.eve, CREATE)

    await office.hears("Created")
