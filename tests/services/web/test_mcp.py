import asyncio
import json
import random
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from bus.handlers import Doer
from bus.worker import serve
from schemas import limits
from schemas.events.messages import NoticePosted
from services.desk import asking, tokens, work
from services.web.server import application, listening
from tests.support.fleet import CHARTER, FOR_FINANCE, free_port

BUG = {"to_department": "Tech", "title": "Export crashes", "context": "Click Export.", "ticket_id": "T-7"}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


class Outsider:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return json.loads(result.content[0].text)

    async def refused(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


@asynccontextmanager
async def joined(fleet, who, mode="auto", **options):
    """The SDK's own client, as a department's agent or with a client's token."""
    token = (await fleet.as_agent(who) if isinstance(who, str) else who).token
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=30, trust_env=False, **options) as http,
        Client(streamable_http_client(f"{fleet.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Outsider(client)


@pytest.fixture
def waiting(monkeypatch):
    """Starts a call of `wait_for_work`, and gives its task once the server has found nothing and waits."""
    follow, began = work._Watch.follow, asyncio.Queue()
    monkeypatch.setattr(work._Watch, "follow", lambda self: began.put_nowait(None) or follow(self))

    async def start(outsider, **arguments):
        task = asyncio.create_task(outsider("wait_for_work", **arguments))
        await asyncio.wait_for(began.get(), 10)
        return task

    return start


def ids(handoffs):
    return [handoff["id"] for handoff in handoffs]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_two_outside_agents_do_the_main_job(fleet, waiting, mode):
    peter = await fleet.as_person("peter")
    async with joined(fleet, "support", mode) as support, joined(fleet, "tech", mode) as tech:
        wait = await waiting(tech)
        opened = await support("handoff_task", **BUG)
        assert (opened["id"], opened["from"], opened["status"]) == ("H-1", "support", "blocked")
        assert "already open as H-1" in (await support("handoff_task", **BUG))["message"]
        assert "waiting for approval" in await tech.refused("claim_handoff", handoff_id="H-1")
        assert not wait.done()

        await peter.do("approve", "H-1")
        (ready,) = (await wait)["ready"]
        assert (ready["context"], ready["intake"]) == ("Click Export.", ["Say how to reproduce it."])
        assert (await tech("claim_handoff", handoff_id="h-1"))["claimed_by"] == "agent:tech"
        await tech("comment_handoff", handoff_id="H-1", comment="Found it.")

        wait = await waiting(support)
        await tech("complete_handoff", handoff_id="H-1", resolution="Fixed in 4.2.")
        assert (await wait)["returned"][0]["resolution"] == "Fixed in 4.2."
        assert "Only a member of Support" in await tech.refused("close_handoff", handoff_id="H-1")
        assert (await support("close_handoff", handoff_id="H-1"))["status"] == "done"

        await fleet.idle()
        over_http = await fleet.as_agent("support")
        assert await support("get_handoff", handoff_id="H-1") == await over_http.handoff("H-1")
        assert (await support("list_handoffs", status="done"))["handoffs"] == await over_http.handoffs()
        assert (await support("read_trail", id="T-7"))["events"] == await over_http.trail("H-1")


async def test_an_agent_neither_approves_nor_sees_what_is_not_its_own(fleet):
    await fleet.operator.open("tech", origin="support")
    async with joined(fleet, "tech") as tech, joined(fleet, "finance") as finance:
        with pytest.raises(MCPError, match="There is no tool 'approve_handoff'"):
            await tech("approve_handoff", handoff_id="H-1")
        assert "waiting for approval" in await tech.refused(
            "complete_handoff", handoff_id="H-1", resolution="Done."
        )
        assert "that you may see" in await finance.refused("get_handoff", handoff_id="H-1")
        assert "that you may see" in await finance.refused("read_trail", id="H-1")
        assert "not yours" in await finance.refused("comment_handoff", handoff_id="H-1", comment="Hi")
        assert "Only a member of Tech" in await finance.refused("wait_for_work", department="tech")
        assert (await finance("list_handoffs"))["handoffs"] == []
    assert (await fleet.operator.handoff("H-1"))["status"] == "blocked"


async def test_the_charter_shows_scopes_and_no_person_or_address(start_fleet):
    hook = "members: [olga]\n    notification_webhook_env: FINANCE_HOOK"
    fleet = await start_fleet(CHARTER.replace("members: [olga]", hook))
    async with joined(fleet, "tech") as tech:
        charter = await tech("read_charter")
        listed = {tool.name: tool for tool in (await tech.client.list_tools()).tools}
    assert (charter["company"], charter["your_departments"]) == ("Acme", ["tech"])
    assert charter["departments"]["tech"]["intake"] == ["Say how to reproduce it."]
    assert "olga" not in str(charter) and "FINANCE_HOOK" not in str(charter)
    assert listed["handoff_task"].input_schema["required"] == ["to_department", "title", "context"]
    assert all(tool.description for tool in listed.values())


async def test_work_comes_oldest_first_and_one_claim_wins(fleet):
    for _ in range(work.LISTED + 1):
        await fleet.operator.open("support")
    async with joined(fleet, "support") as one, joined(fleet, fleet.operator) as operator:
        assert ids((await one("wait_for_work"))["ready"]) == ["H-1", "H-2", "H-3", "H-4", "H-5"]
        claims = [each.client.call_tool("claim_handoff", {"handoff_id": "H-1"}) for each in (one, operator)]
        assert sorted(result.is_error for result in await asyncio.gather(*claims)) == [False, True]
        assert "whose work" in await operator.refused("wait_for_work")
        found = await operator("wait_for_work", department="Support")
        assert (ids(found["running"]), ids(found["ready"])[0]) == (["H-1"], "H-2")


async def test_a_cursor_skips_known_work_and_misses_no_news(fleet, waiting):
    sam = await fleet.as_person("sam")
    await fleet.operator.open("support")
    async with joined(fleet, "support") as support:
        wait = await waiting(support, after=(await support("wait_for_work"))["cursor"])
        await fleet.operator.open("finance")
        await fleet.operator.do("comment", "H-2", note="Not for Support.")
        await support("claim_handoff", handoff_id="H-1")
        await support("comment_handoff", handoff_id="H-1", comment="Which account?")
        await sam.do("comment", "H-1", note="Number 12.")
        await sam.do("cancel", "H-1")

        first = await wait
        second = await support("wait_for_work", after=first["cursor"])
        third = await support("wait_for_work", after=second["cursor"], seconds=0.05)
    assert first["news"] == [
        {"handoff": "H-1", "type": "handoff.commented", "actor": "sam", "note": "Number 12."}
    ]
    assert [each["type"] for each in second["news"]] == ["handoff.cancelled"]
    assert (third["news"], third["ready"], third["running"]) == ([], [], [])


@pytest.mark.parametrize("seed", range(2))
async def test_news_comes_once_and_in_order_however_the_waits_run_out(fleet, seed):
    chance, owners_of = random.Random(seed), {"H-1": "support", "H-2": "finance", "H-3": "support"}
    for owner in owners_of.values():
        await fleet.operator.open(owner)
    comments = [(chance.choice(list(owners_of)), f"Note {number}") for number in range(20)]

    async def comment():
        for handoff, note in comments:
            await fleet.operator.do("comment", handoff, note=note)
        await fleet.operator.do("cancel", "H-1", note="The end")

    async with joined(fleet, "support") as support, asyncio.timeout(20):
        reply, heard = await support("wait_for_work"), []
        commenting = asyncio.create_task(comment())
        while "The end" not in heard:
            reply = await support("wait_for_work", after=reply["cursor"], seconds=chance.random() ** 3 / 20)
            heard += [each["note"] for each in reply["news"]]
        await commenting
    assert heard[:-1] == [note for handoff, note in comments if owners_of[handoff] == "support"]


async def test_each_request_may_go_to_another_replica(fleet):
    ports = [fleet.port, free_port()]

    async def to_the_other(request):
        ports.reverse()
        request.url = request.url.copy_with(port=ports[0])

    async with (
        fleet.site.bus() as bus,
        listening(application(bus, fleet.operator.token, (), with_api=True), "127.0.0.1", ports[1]),
        joined(fleet, "tech", "legacy", event_hooks={"request": [to_the_other]}) as tech,
    ):
        await tech("handoff_task", **BUG | {"to_department": "support"})
        assert (await tech("get_handoff", handoff_id="H-1"))["status"] == "ready"


async def test_a_worker_that_stops_answers_those_who_wait(fleet, waiting):
    async with joined(fleet, "tech") as tech:
        await tech.client.list_tools()  # Or the client would ask for them after its first call.
        wait = await waiting(tech)
        await fleet.stop("web")
        assert (await wait)["ready"] == []


async def test_who_owns_asks_the_router_and_says_when_it_is_away(fleet, monkeypatch):
    async def echo(event):
        notice = NoticePosted(conversation=event.data.conversation, text=f"Heard {event.data.text}")
        return [event.then(notice, "worker:router")]

    await fleet.stop("router")
    async with joined(fleet, "tech") as tech:
        with monkeypatch.context() as patch:
            patch.setattr(asking, "PATIENCE_S", 0.05)
            assert "did not answer in time" in await tech.refused("who_owns", text="Desks")
        stop = asyncio.Event()
        router = asyncio.create_task(serve(fleet.bus, [Doer("router", echo, 4)], stop))
        answers = await asyncio.gather(*(tech("who_owns", text=text) for text in ("Bugs", "/stop")))
        stop.set()
        await router
    assert answers == [{"answer": "Heard /owner Bugs"}, {"answer": "Heard /owner /stop"}]


async def test_who_owns_names_the_owner_and_opens_nothing(fleet):
    async with joined(fleet, "tech") as tech:
        answer = (await tech("who_owns", text=FOR_FINANCE))["answer"]
    await fleet.idle()
    assert "finance" in answer.lower()
    assert await fleet.operator.handoffs() == []


async def test_bad_arguments_get_one_sentence_and_change_nothing(fleet):
    cases = [
        ("handoff_task", BUG | {"to_department": "teck"}, "There is no department 'teck'."),
        ("handoff_task", BUG | {"title": " "}, "'title' is missing or empty."),
        ("handoff_task", BUG | {"context": "x" * (limits.TEXT_CHARS + 1)}, "limit of 32,000 characters"),
        ("handoff_task", BUG | {"from": "finance"}, "There is no field 'from'."),
        ("handoff_task", BUG | {"context": ["a"]}, "'context' should be a valid string."),
        ("complete_handoff", {"handoff_id": "H-1"}, "'resolution' is missing or empty."),
        ("claim_handoff", {"handoff_id": 9}, "There is no handoff 9."),
        ("wait_for_work", {"seconds": 61}, "'seconds' should be less than or equal to 60."),
        ("wait_for_work", {"after": "yesterday"}, "'after' must be the cursor of an earlier reply."),
        ("who_owns", {"text": "  "}, "'text' is missing or empty."),
    ]
    async with joined(fleet, "support") as support:
        size = await fleet.bus.log.size()
        for tool, arguments, sentence in cases:
            assert sentence in await support.refused(tool, **arguments)
    assert await fleet.bus.log.size() == size


async def test_bad_requests_are_refused(fleet):
    async def status(client, **options):
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        options = {"data": json.dumps(PING)} | options | {"headers": headers | options.get("headers", {})}
        return (await client.request("POST", "/mcp", **options)).status

    tech = await fleet.as_agent("tech")
    assert await status(tech) == 200
    assert await status(fleet.with_token(None)) == 401
    assert await status(await fleet.as_metrics()) == 403
    assert await status(tech, headers={"Origin": "https://example.com"}) == 403
    assert await status(tech, data="{not json") == 400
    assert await status(tech, data="[" * 5000) == 400
    assert await status(tech, data=" " * (limits.REQUEST_BYTES + 1)) == 413
    assert (await tech.get("/mcp")).status == 405
    await tokens.revoke(await fleet.caller(), tech.token)
    assert await status(tech) == 401


def test_the_sdk_is_not_loaded_before_its_first_use():
    code = (
        "import sys; from services.web.server import application;"
        "application(None, 'token', (), with_api=True); sys.exit('mcp' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


async def test_a_call_sent_again_with_its_id_adds_nothing(fleet):
    async with joined(fleet, "support") as support:
        for _ in range(2):
            await support("handoff_task", **BUG | {"ticket_id": "", "id": "1"})
            await support("comment_handoff", handoff_id="H-1", comment="Any news?", id="1")

    assert len(await fleet.events("handoff.opened", "handoff.commented")) == 2
