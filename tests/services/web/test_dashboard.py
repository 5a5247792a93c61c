import asyncio
import csv
import io
import re
from contextlib import AsyncExitStack
from urllib.parse import quote

import pytest

from bus import live
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events.operations import WorkFailed
from schemas.events.turns import TurnRequested
from services.cli.records.keeper import archive_older
from services.desk import pairing, sign_in
from services.desk.changes import Changes, Watcher
from services.web.server import application, listening
from tests.standins.model import Calls
from tests.support.agents import approval_in, bug_story, call, reply_to
from tests.support.fleet import CHARTER, FOR_TECH, free_port
from tests.support.waiting import until

PAGES = ("/", "/inbox", "/board", "/trails", "/adoption", "/routing", "/agents", "/chat", "/operations")
MARKUP = '<img src=x onerror="alert(1)">'


async def enter(fleet, secret):
    return await fleet.with_token(None).post("/sign-in", {"secret": secret})


async def secret_for(fleet, person):
    return (await sign_in.link(fleet.bus, person, fleet.url)).partition("#")[2]


async def cookie_of(fleet, person):
    reply = await enter(fleet, await secret_for(fleet, person))
    return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}


async def page(client, path):
    return (await client.get(path)).expect(200)


async def stream_of(fleet, client, stack, path="/api/changes?on=handoff.opened,handoff.reassigned"):
    headers = {"Authorization": f"Bearer {client.token}"}
    stream = await stack.enter_async_context(fleet.http.get(path, headers=headers))
    await stream.content.readuntil(b"\n\n")
    return stream


async def next_id(stream):
    frame = await asyncio.wait_for(stream.content.readuntil(b"\n\n"), 10)
    return re.match(rb"id: (\S+)", frame)[1].decode()


async def test_a_stream_follows_a_trail_and_cannot_search_a_note(fleet):
    opened, peter = await fleet.operator.open("tech"), await fleet.as_person("peter")
    await fleet.idle()
    async with AsyncExitStack() as stack:
        by_trail = await stream_of(fleet, peter, stack, f"/api/changes?trail={opened['trail']}&on=handoff.re")
        by_word = await stream_of(fleet, peter, stack, "/api/changes?trail=zebra&on=handoff.re")
        await fleet.operator.do("reassign", "H-1", to="finance", note="zebra")
        moved = (await fleet.event("handoff.reassigned")).id
        assert await next_id(by_trail) == moved

        await fleet.apply(CHARTER.replace("nina:", "nadia:"))

        assert await next_id(by_word) != moved


async def test_a_link_works_once_and_no_secret_is_stored(fleet):
    secret = await secret_for(fleet, "sam")

    first, second = await enter(fleet, secret), await enter(fleet, secret)

    cookie = first.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    assert "used or has expired" in second.error(401)
    stored = f"{await fleet.events()} {await fleet.bus.redis.keys()}"
    assert secret not in stored and re.search("=(\\w+)", cookie)[1] not in stored
    for stranger in ("nobody", "agent:tech"):
        with pytest.raises(FleetError):
            await secret_for(fleet, stranger)


async def test_a_session_changes_things_only_with_its_pages_token(fleet):
    browser, cookie = fleet.with_token(None), await cookie_of(fleet, "peter")
    await fleet.operator.open("tech")
    inbox = await browser.request("GET", "/inbox", cookie)
    proof = cookie | {"X-CSRF-Token": re.search('csrf-token" content="(\\w+)', inbox.expect(200))[1]}

    assert "default-src 'none'" in inbox.headers["Content-Security-Policy"]
    (await browser.request("POST", "/api/handoffs/H-1/approve", cookie)).expect(403)
    (
        await browser.request("POST", "/api/handoffs/H-1/approve", proof | await cookie_of(fleet, "peter"))
    ).expect(403)
    assert (await browser.request("POST", "/api/handoffs/H-1/approve", proof)).expect(200)[
        "approver"
    ] == "peter"
    (await browser.request("POST", "/sign-out", proof)).expect(200)
    assert "Sign in" in (await browser.request("GET", "/inbox", cookie)).expect(401)


async def test_a_session_ends_when_its_person_leaves_the_charter(fleet):
    browser, cookie = fleet.with_token(None), await cookie_of(fleet, "nina")
    (await browser.request("GET", "/", cookie)).expect(200)

    await fleet.apply(CHARTER.replace("nina:", "nadia:"))
    (await browser.request("GET", "/", cookie)).expect(401)
    await fleet.apply(CHARTER)
    (await browser.request("GET", "/", cookie)).expect(401)


async def test_a_new_token_ends_the_operators_sessions_and_nobody_elses(fleet):
    browser, port = fleet.with_token(None), free_port()
    cookies = [await cookie_of(fleet, person) for person in ("operator", "marta")]
    assert [(await browser.request("GET", "/", each)).status for each in cookies] == [200, 200]

    async with listening(application(fleet.bus, "a-new-token", (), with_api=True), "127.0.0.1", port):
        replies = [await browser.request("GET", f"http://127.0.0.1:{port}/", each) for each in cookies]

    assert [each.status for each in replies] == [401, 200]


async def test_pages_show_work_only_to_its_audience_and_as_text(fleet):
    sam, peter, olga, nina = await fleet.as_people("sam", "peter", "olga", "nina")
    for path in PAGES:
        await page(nina, path)
        (await fleet.with_token(None).get(path)).expect(401)
    await sam.open("tech", f"Zebra {MARKUP}", "support", context=MARKUP, ticket_id=MARKUP)
    sent = await sam.say(f"Zebra {MARKUP}")
    await fleet.idle()
    own = ("/handoffs/H-1", "/trails/H-1", f"/chat?c={quote(sent['conversation'])}")

    for path in (*PAGES, *own, "/board?q=zebra", f"/board?q={quote(MARKUP)}", "/board?q=H-1"):
        assert "<img src=x" not in await page(fleet.operator, path)
        assert "Zebra" not in (await olga.get(path)).expect(404 if path in own else 200)
    assert "Zebra &lt;img" in (inbox := await page(peter, "/inbox")) and "Say how to reproduce it." in inbox
    assert "Zebra" not in await page(sam, "/inbox") and "Zebra" in await page(sam, "/board")
    seen = await page(olga, "/api/organisation")
    assert list(seen["loads"]) == ["finance"] and all(flow["to"] == "finance" for flow in seen["flows"])
    (await olga.get("/adoption", department="tech")).expect(403)
    (await olga.get("/api/dead-letters")).expect(403)
    assert "cursor" in (await olga.get("/board", cursor="x")).expect(400)


async def test_search_finds_old_handoffs_by_word_ticket_and_id(fleet):
    await fleet.operator.open("tech", "Żółta printer jams", ticket_id="OPS-77")
    await asyncio.gather(*(fleet.operator.open("finance", "Printer paper") for _ in range(60)))

    async def found(path):
        return re.findall(r'href="/handoffs/(H-\d+)"', await page(fleet.operator, path))

    for query in ("q=PRINTER+żółta", "q=ops-77", "q=h-1", "q=printer&department=Tech"):
        assert await found(f"/board?{query}") == ["H-1"]
    assert await found("/board?q=printer&status=ended") == await found("/board?q=?") == []
    assert len(await found("/board?q=printer")) == 50
    assert len(await found("/board?q=printer&cursor=12")) == 11


async def test_pages_still_show_what_has_been_archived(fleet):
    sam = await fleet.as_person("sam")
    await sam.ask(FOR_TECH)
    await fleet.idle()

    assert await archive_older(fleet.bus, 0)

    for path in ("/chat", "/board?q=crashes", "/handoffs/H-1", "/trails/H-1"):
        assert FOR_TECH in await page(sam, path)
    assert (await page(fleet.operator, "/api/adoption"))["total"]["requests"] == 1


async def test_the_org_chart_counts_flows_and_overdue_work(start_fleet):
    fleet = await start_fleet(CHARTER.replace("members: [peter]", "members: [peter]\n    sla: 0.05s"))
    for _ in range(2):
        await fleet.operator.open("tech", origin="support")

    async def tech():
        return (await page(fleet.operator, "/api/organisation"))["loads"]["tech"]

    async def is_overdue():
        return await tech() == {"waiting": 2, "open": 2, "overdue": 2}

    await until(is_overdue)
    await fleet.operator.do("reassign", "H-1", to="finance")
    await fleet.operator.do("reject", "H-2")

    assert await tech() == {"waiting": 0, "open": 0, "overdue": 0}
    assert (await page(fleet.operator, "/api/organisation"))["flows"] == [
        {"origin": "support", "to": "tech", "handoffs": 2},
        {"origin": "tech", "to": "finance", "handoffs": 1},
    ]


async def test_adoption_counts_people_and_nothing_else(staffed, model):
    def script(request):
        if request.model == "tech" and request.last_role == "user":
            return Calls(("handoff_task", {"to_department": "office", "title": "A desk", "context": "One."}))
        return "Waiting." if request.model == "tech" else bug_story(request)

    model.script = script
    fleet = await staffed({"support": {}, "tech": {}})
    nina, peter, olga, marta = await fleet.as_people("nina", "peter", "olga", "marta")
    await reply_to(nina, await nina.say(FOR_TECH, to="support"))
    await peter.do("approve", "H-1")
    await until(lambda: fleet.operator.handoffs(department="office"))
    await (await fleet.as_agent("support")).open("finance")
    job = await nina.post("/api/jobs", {"schedule": "every 1h", "prompt": "Look.", "profile": "support"})
    (await nina.post(f"/api/jobs/{job.expect(201)['id']}/run")).expect(200)
    await fleet.event("job.run_ended")
    wrong = await marta.open("finance")
    await olga.do("reassign", wrong["id"], to="office")
    await fleet.idle()

    async def figures(**query):
        report = (await marta.get("/api/adoption", **query)).expect(200)
        return report["total"], {row["department"]: row for row in report["departments"]}

    total, rows = await figures()
    assert (total["people"], total["requests"]) == (2, 2)
    assert (rows["support"]["requests"], rows["support"]["handed_off"]) == (1, 1)
    assert rows["tech"]["requests"] == 0 and rows["tech"]["seconds_to_approve"] is not None
    assert (rows["finance"]["misrouted"], rows["office"]["misrouted"]) == (1, 0)
    total, rows = await figures(admins="false", by="week")
    assert (total["people"], total["requests"], rows["finance"]["misrouted"]) == (1, 1, None)


async def test_the_csv_keeps_names_as_text(start_fleet):
    fleet = await start_fleet(CHARTER.replace("office:", '"1-2":'))
    await fleet.operator.open("1-2")

    text = (await fleet.operator.get("/api/adoption.csv", department="1-2")).expect(200)

    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert len(rows) == 14 and {row["department"] for row in rows} == {"'1-2"}
    assert sum(int(row["requests"]) for row in rows) == 1


async def test_a_tool_call_is_answered_from_the_inbox(staffed):
    fleet = await staffed({"support": {"approve": ["remember"]}})
    nina, sam, olga = await fleet.as_people("nina", "sam", "olga")
    sent = await nina.say(call("remember", text="Tea, never coffee."), to="support")
    name = await approval_in(nina, sent["conversation"])

    assert [name in await page(each, "/inbox") for each in (nina, sam, olga)] == [True, True, False]
    assert "Only the person who asked" in (await olga.post(f"/api/approvals/{name}/approve")).error(403)
    assert "approved by Sam" in (await sam.post(f"/api/approvals/{name}/approve")).expect(200)["message"]

    memory = (await fleet.event("memory.kept")).data.memory
    assert "Nothing waits for you" in await page(nina, "/inbox")
    assert "Tea, never" in await page(nina, "/agents/support")
    assert "Tea, never" not in await page(sam, "/agents/support")
    (await nina.post(f"/api/memories/{memory}/forget")).expect(200)
    assert "Tea, never" not in await page(nina, "/agents/support")


async def test_a_large_companys_map_draws_its_busiest_paths(start_fleet):
    departments = "".join(f"  d{number}: {{owns: [things]}}\n" for number in range(30))
    fleet = await start_fleet(f"departments:\n{departments}", workers=["web", "handoff"])
    for origin, to in [("d28", "d29")] * 2 + [(f"d{at}", f"d{at + 1}") for at in range(0, 20, 2)]:
        await fleet.operator.open(to, origin=origin)

    chart, _, below = (await page(fleet.operator, "/")).partition('class="paths"')

    assert chart.count('class="node"') == 12 and chart.count('class="arrow"') == 6
    assert "department=d29" in chart and "department=d25" not in chart and "department=d25" in below


async def test_only_an_admin_sees_and_lets_in_a_stranger(start_fleet):
    fleet = await start_fleet(workers=["web", "handoff"])
    sam, marta = await fleet.as_people("sam", "marta")
    await pairing.offer(fleet.bus, "slack", "U1", MARKUP, "slack:D1", "first")
    code = (await fleet.event("pairing.requested")).data.code

    assert code in (inbox := await page(marta, "/inbox")) and MARKUP not in inbox
    assert code not in await page(sam, "/inbox")
    (await sam.post(f"/api/pairings/{code}/approve")).expect(403)
    assert (await marta.post(f"/api/pairings/{code}/approve")).expect(200)["status"] == "approved"
    assert code not in await page(marta, "/inbox")


async def test_a_person_who_comes_on_another_day_is_returning(start_fleet):
    fleet = await start_fleet(workers=["web", "handoff"])
    now = await fleet.bus.now()
    for number, (person, days_ago) in enumerate(
        [("sam", 3), ("sam", 3), ("olga", 3), ("sam", 1), ("nina", 1)]
    ):
        turn = TurnRequested(dialogue=f"tech|{person}~chat", occasion="message")
        sent = f"{now - days_ago * 86_400_000}-0"
        await fleet.bus.publish(Event(turn, "T-1", "worker:router", person, cause=sent), once=str(number))

    report = await page(fleet.operator, "/api/adoption")

    days = [
        (day["people"], day["returning"], day["requests"]) for day in report["periods"] if day["requests"]
    ]
    assert days == [(2, 0, 3), (2, 1, 2)]
    assert (report["total"]["people"], report["total"]["returning"]) == (3, 1)


async def test_a_dead_letter_is_retried_by_an_admin(fleet):
    await fleet.operator.open("tech")
    opened = await fleet.event("handoff.opened")
    failed = WorkFailed(
        queue="notifier",
        key="H-1",
        event=opened.id,
        event_type="handoff.opened",
        reason="It broke.",
        attempts=3,
    )
    await fleet.bus.publish(Event(failed, opened.trail, "worker:notifier"), once="failure")
    (letter,) = (await page(fleet.operator, "/api/dead-letters"))["letters"]
    sam, retry = await fleet.as_person("sam"), f"/api/dead-letters/{letter['id']}/retry"

    assert "It broke." in await page(fleet.operator, "/operations")
    assert "It broke." not in await page(sam, "/operations")
    (await sam.post(retry)).expect(403)
    (await fleet.operator.post(retry)).expect(200)
    assert await page(fleet.operator, "/api/dead-letters") == {"letters": [], "total": 0}


async def test_profiles_are_made_only_by_admins_and_beside_the_charter(fleet):
    app = application(fleet.bus, fleet.operator.token, (), with_api=True, charter_file=fleet.charter_file)
    sam, port = await fleet.as_person("sam"), free_port()
    path, new = f"http://127.0.0.1:{port}/api/profiles", {"profile": "scout", "soul": "You look ahead."}

    async with listening(app, "127.0.0.1", port):
        (await sam.post(path, new)).expect(403)
        (await fleet.operator.post(path, new | {"base_url": fleet.url})).expect(400)
        (await fleet.operator.post(path, new)).expect(201)
        copy = (await fleet.operator.post(path, {"profile": "twin", "clone": "scout"})).expect(201)
        fleet.charter_file.rename(away := fleet.folder / "away.yaml")
        assert "not on this machine" in (await fleet.operator.post(path, {"profile": "far"})).error(409)

    assert copy["soul"] == "You look ahead." and "twin" in away.read_text()


async def test_a_stream_tells_only_of_what_its_person_may_see(fleet):
    peter, olga = await fleet.as_people("peter", "olga")
    async with AsyncExitStack() as stack:
        streams = [await stream_of(fleet, each, stack) for each in (peter, olga)]
        await fleet.operator.open("tech")
        await next_id(streams[0])
        await fleet.operator.do("reassign", "H-1", to="office")
        await fleet.operator.open("finance")

        assert await next_id(streams[1]) == (await fleet.events("handoff.opened"))[1].id
        assert await next_id(streams[0]) == (await fleet.event("handoff.reassigned")).id


async def test_two_hundred_open_pages_share_one_reader_and_one_subscriber(start_fleet):
    fleet = await start_fleet(workers=["web", "handoff"])
    fleet.http.connector._limit = 0

    async def waiting(kind):
        return sum(
            each["cmd"] == kind
            for each in await fleet.bus.redis.client_list()
            if set("bP") & set(each["flags"])
        )

    async def shared():
        return (await waiting("xread"), await waiting("subscribe")) == (1, 1)

    async with AsyncExitStack() as stack:
        pages = [await stream_of(fleet, fleet.operator, stack) for _ in range(100)]
        chats = [await stream_of(fleet, fleet.operator, stack, f"/api/live/c{at % 50}") for at in range(100)]
        await fleet.operator.open("tech")
        assert all(await asyncio.gather(*map(next_id, pages)))
        await until(shared)
        async with live.Drafts(fleet.bus, "operator~c7", "draft") as drafts:
            drafts.restart()("Hello")
            for chat in (chats[7], chats[57]):
                assert b"Hello" in await asyncio.wait_for(chat.content.readuntil(b"\n\n"), 10)


async def test_a_stalled_watcher_holds_one_id_and_delays_nobody(fleet):
    caller, changes = await fleet.caller(), Changes(fleet.bus)
    stalled, awake = (Watcher(caller, ("handoff.opened",)) for _ in range(2))
    with changes.watched_by(stalled, "0-0"), changes.watched_by(awake, "0-0"):
        for _ in range(5):
            await fleet.operator.open("tech")
        opened = [event.id for event in await fleet.events("handoff.opened")]
        await awake.next()
        await fleet.operator.open("tech")

        assert await asyncio.wait_for(awake.next(), 10) not in opened[:1]
        assert stalled.latest < opened[1]
