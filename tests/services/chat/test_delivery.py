import asyncio
import re
import time
from contextlib import aclosing

import pytest

from schemas import limits
from services.ingress import catching_up
from services.platforms.slack.adapter import Slack
from services.views.notes import note_key
from tests.standins.model import Says, WrongKey
from tests.support.agents import Gate, bug_story, call
from tests.support.fleet import FOR_FINANCE, FOR_TECH
from tests.support.waiting import until

DM_KIT = {"support": {"tools": ["dm"]}}


async def test_a_handoff_is_approved_in_the_owners_channel_and_resolved_where_it_was_asked(
    start, office, server, model
):
    model.script = bug_story
    await start(profiles={"support": {}, "tech": {}})
    asked = office.mention(office.nina, "Export crashes")
    notice = await office.hears("H-1 from Support", office.tech)
    assert "Say how to reproduce it." in notice.text and "!approve H-1" in notice.text
    assert asked.replace(".", "") in notice.text
    assert "Click Export" not in notice.text

    server.say(office.tech, office.nina, "!approve", thread=notice.id)
    await office.hears("member", thread=notice.id)
    if server.name == "slack":
        server.press(notice.id, office.peter, "Approve")
    else:
        server.say(office.tech, office.peter, "!approve", thread=notice.id)
    await office.hears("approved by Peter", thread=notice.id)
    await office.hears("it is fixed in 4.2", thread=asked)


async def test_people_work_a_handoff_from_chat_and_a_channel_sees_no_detail(start, office, server):
    fleet = await start(office.account(), profiles={})
    office.dm(office.nina, FOR_TECH)
    notice = await office.hears("H-1 from Nina", office.tech)
    office.dm(office.nina, "!comment H-1 It began on Monday")
    assert "Monday" not in (await office.hears("has a comment", office.tech, thread=notice.id)).text
    office.dm(office.peter, "!trail H-1")
    await office.hears("It began on Monday", server.dm(office.peter))
    story = await office.hears("H-1 is blocked", thread=office.mention(office.peter, "!trail H-1"))
    assert "Monday" not in story.text
    for command in ("!approve", "!claim", "!complete Fixed it"):
        server.say(office.tech, office.peter, command, thread=notice.id)
    await office.hears("Resolution: Fixed it", server.dm(office.nina))
    assert (await fleet.operator.handoff("H-1"))["status"] == "done"


async def test_a_department_with_no_channel_is_told_in_its_members_dms(start, office, server):
    fleet = await start(office.account(), profiles={})
    office.mention(office.nina, f"{FOR_FINANCE}. {'The hotel and the train. ' * 5}In all 310 EUR.")
    notice = await office.hears("H-1 from Nina", server.dm(office.olga))
    assert "310 EUR" in notice.text
    server.say(notice.room, office.olga, "!reject Too late", thread=notice.id)
    await office.hears("Too late", office.general)
    await fleet.operator.open("office", "A new desk")
    await office.hears("A new desk", server.dm(office.marta))


async def test_a_long_reply_arrives_once_and_in_order_through_faults(start, office, server, model):
    words = [f"word{number}" for number in range(2000)]
    model.script = lambda request: Says(" ".join(words)) if "long" in request.last else "the end"
    fleet = await start()
    for how in ("lost", "429", "lost", "5xx", "dropped"):
        server.fail("post", how, after_s=0)
    office.dm(office.nina, "long")
    office.dm(office.nina, "short")
    await office.hears("the end")
    await fleet.idle()
    assert " ".join(office.texts()).split() == [*words, "the", "end"]


async def test_what_was_said_in_an_outage_is_answered_once_and_in_order(start, office, server, settle):
    fleet = await start()
    office.dm(office.nina, "one")
    await office.hears("Echo: one")
    server.accepts_sockets = False
    server.drop_sockets()
    office.dm(office.nina, "two")
    office.dm(office.sam, "a new room")
    asked = office.mention(office.olga, "in a channel")
    server.fail("history", "429", after_s=0)
    server.accepts_sockets = True
    await until(server.listeners)
    office.dm(office.nina, "three")
    await office.hears("Echo: a new room")
    await office.hears("Echo: in a channel", thread=asked)
    await settle(fleet)
    assert office.texts(server.dm(office.nina)) == ["Echo: one", "Echo: two", "Echo: three"]
    assert len(office.holding("Echo")) == 5


async def test_a_live_message_never_overtakes_a_slow_catch_up(start, office, server):
    await start()
    office.dm(office.nina, "one")
    await office.hears("Echo: one")
    server.accepts_sockets = False
    server.drop_sockets()
    office.dm(office.nina, "two")
    server.fail("history", "429", times=3, after_s=1)
    server.accepts_sockets = True
    await until(server.listeners)
    office.dm(office.nina, "three")
    await office.hears("Echo: two")
    await office.hears("Echo: three")
    assert office.texts(server.dm(office.nina)) == ["Echo: one", "Echo: two", "Echo: three"]


async def test_a_room_that_is_catching_up_holds_up_no_other(start, office, server, monkeypatch):
    monkeypatch.setattr(catching_up, "_MARK_EVERY_S", 0.05)
    stuck, opened, read = server.dm(office.nina), asyncio.Event(), catching_up.CatchUp._read

    async def slowly(self, room):
        if room == stuck:
            await opened.wait()
        await read(self, room)

    monkeypatch.setattr(catching_up.CatchUp, "_read", slowly)
    fleet = await start()
    marks = note_key(fleet.bus, f"heard:{server.name}/support")
    mark = await fleet.bus.redis.zscore(marks, "heard")
    for number in range(20):
        office.dm(office.nina, f"number {number}")
    office.dm(office.sam, "elsewhere")
    await office.hears("Echo: elsewhere")
    assert office.texts(stuck) == [] and await fleet.bus.redis.zscore(marks, "heard") == mark > 0

    server.drop_sockets()
    opened.set()
    await office.hears("number 19")
    received = [event.data.text for event in await fleet.events("message.received")]
    assert received == ["elsewhere", *(f"number {number}" for number in range(20))]


async def in_order(fleet, office, count):
    for number in range(count):
        office.dm(office.nina, f"number {number}")

    async def received():
        texts = [event.data.text for event in await fleet.events("message.received")]
        return len(texts) == count and texts

    assert await until(received) == [f"number {number}" for number in range(count)]


@pytest.mark.parametrize("platform_name", ["slack"])
async def test_one_replica_listens_on_slack_and_stops_if_it_loses_its_lease(
    start, office, server, monkeypatch
):
    monkeypatch.setattr("services.ingress.lease.LEASE_S", 2)
    fleet = await start()
    await fleet.start("ingress")
    await fleet.idle()
    assert server.calls["apps.connections.open"] == 1

    await fleet.bus.redis.set(note_key(fleet.bus, "listener:slack/support"), "another replica", px=2000)
    await until(lambda: server.listeners() == 0)
    await until(server.listeners)
    await in_order(fleet, office, 30)


@pytest.mark.parametrize("platform_name", ["slack"])
async def test_a_stale_socket_that_takes_half_the_messages_changes_no_order(start, office, server):
    async with aclosing(Slack(**server.account())) as frozen, frozen.listen():
        fleet = await start(listeners=2)
        await until(lambda: server.calls["users.conversations"])
        await in_order(fleet, office, 30)


async def test_a_revoked_token_is_reported_and_waited_out(start, office, server, model, caplog):
    model.script = gate = Gate()
    fleet = await start()
    office.dm(office.nina, "slow")
    await until(lambda: model.requests)
    server.revoke_token()
    gate.opened.set()
    await fleet.event("agent.replied")
    await until(lambda: any(record.levelname == "ERROR" for record in caplog.records))
    office.dm(office.nina, "meanwhile")
    server.restore_token()
    await office.hears("Echo: meanwhile")
    assert office.texts() == ["Echo: slow", "Echo: meanwhile"]
    assert server.users[server.bot].token not in caplog.text


async def test_a_room_that_refuses_is_a_dead_letter_and_blocks_no_other(start, office, server):
    fleet = await start()
    fleet.expected_dead_letters = 1
    await fleet.operator.open("tech", "One")
    await office.hears("H-1", office.tech)
    server.rooms[office.tech].archived = True
    await fleet.operator.open("tech", "Two")
    await until(fleet.dead_letters)
    office.dm(office.nina, "hello")
    await office.hears("Echo: hello")


async def test_a_model_cannot_ping_a_room_or_quote_a_private_message(start, office, server, model):
    private = server.say(server.dm(office.sam, office.olga), office.sam, "The salaries")
    model.script = lambda _: f"@all @here <!channel> {server.url}/direct/x?msg={private} done"
    await start()
    await office.hears("done", thread=office.mention(office.nina, "go"))
    assert (server.pings, server.leaks) == ([], [])


async def test_reactions_typing_and_the_topic_follow_a_turn(start, office, server, model):
    model.script = gate = Gate(lambda _: WrongKey())
    server.rooms[office.general].moderators.add(server.bot)
    fleet = await start(office.account(profile="support", topic_sync=True))
    fleet.expected_dead_letters = 1
    asked = office.mention(office.nina, "A slow question")
    await until(lambda: "eyes" in server.posts[asked].reactions)
    await until(lambda: server.rooms[office.general].topic == "A slow question")
    if server.name == "rocketchat":
        await until(lambda: server.typing.get((office.general, asked)))
    gate.opened.set()
    await office.hears("To try again: !retry")
    await until(lambda: list(server.posts[asked].reactions) == ["x"])
    await until(lambda: not any(getattr(server, "typing", {}).values()))


async def test_an_agent_sends_a_file_once(start, office, server):
    fleet = await start()
    server.fail("upload", "lost")
    asked = office.mention(office.nina, call("send_file", name="report.csv", content="a,b\n1,2\n"))
    await office.hears("on its way", thread=asked)
    await fleet.idle()
    files = [file for post in server.posted(thread=asked) for file in post.files]
    assert [(file.name, file.content) for file in files] == [("report.csv", b"a,b\n1,2\n")]


async def dm_result(office, to, text="Is it done?"):
    asked = office.mention(office.nina, call("send_dm", to=to, text=text))
    return (await office.hears("Result:", thread=asked)).text


async def test_a_dm_reaches_the_person_named_and_nobody_else(start, office, server):
    await start(profiles=DM_KIT)
    server.fail("post", "lost")
    for name in ("youtrack:p.novak", "P.Novak", "peter novak", "@peter"):
        assert "Sent to Peter Novak" in await dm_result(office, name)
    assert office.texts(server.dm(office.peter)) == ["On behalf of Nina:\n\nIs it done?"] * 4
    assert "Sent to Eve" in await dm_result(office, "eve")
    for name in ("petr", "youtrack:eve", "Novak", "mail:sam"):
        assert "Nobody is known" in await dm_result(office, name)
    assert len(office.holding("On behalf of")) == 5


@pytest.mark.parametrize("platform_name", ["rocketchat"])
async def test_dms_are_limited_and_two_peters_are_a_question(start, office, monkeypatch):
    monkeypatch.setattr(limits, "DMS_AN_HOUR", 2)
    fleet = await start(profiles=DM_KIT)
    await fleet.apply(fleet.charter_file.read_text().replace("name: Olga", "name: Peter Novak"))
    assert re.search("several people.*peter.*olga", await dm_result(office, "Peter Novak"))
    assert "Sent" in await dm_result(office, "person:peter")
    results = await asyncio.gather(dm_result(office, "sam"), dm_result(office, "marta"))
    assert sorted("the limit is 2" in result for result in results) == [False, True]


@pytest.mark.parametrize("platform_name", ["rocketchat"])
async def test_a_chat_conversation_is_closed_to_http_callers_but_an_admin_reads_it(start, office):
    fleet = await start()
    office.dm(office.nina, "private")
    conversation = (await fleet.event("agent.replied")).data.conversation
    sam = await fleet.as_person("sam")
    assert (await sam.post("/api/messages", {"text": "hi", "conversation": conversation})).status == 403
    assert (await sam.get(f"/api/conversations/{conversation.replace('/', '%2F')}")).status == 404
    assert await fleet.operator.told(conversation) == ["Echo: private"]


@pytest.mark.parametrize("platform_name", ["rocketchat"])
async def test_a_first_name_is_never_settled_by_an_id_or_a_strangers_user_name(start, office, server):
    server.add_user("anna", "Another Anna")
    fleet = await start(profiles=DM_KIT)
    charter = fleet.charter_file.read_text().replace("name: Olga", "name: Peter Zeman")
    await fleet.apply(charter.replace("name: Sam", "name: Anna Lee"))
    assert re.search("several people.*peter.*olga", await dm_result(office, "Peter"))
    assert "person:sam (Anna Lee)" in await dm_result(office, "anna")
    assert not office.holding("On behalf of")
    assert "Sent to Peter Novak" in await dm_result(office, "@peter")
    assert "Sent to Another Anna" in await dm_result(office, "@anna")


async def test_a_step_taken_in_a_handoffs_thread_is_told_there_once(start, office, server):
    fleet = await start(office.account(), profiles={})
    await fleet.operator.open("tech", "A new desk")
    notice = await office.hears("H-1", office.tech)
    server.say(office.tech, office.peter, "!comment Not ours", thread=notice.id)
    server.say(office.tech, office.peter, "!reassign finance", thread=notice.id)
    await office.hears("was moved", thread=notice.id)
    await fleet.idle()
    comment, move = office.texts(thread=notice.id)
    assert "has a comment" in comment and "was moved" in move


async def test_a_listener_that_was_frozen_catches_up_on_all_of_that_time(start, office, server, monkeypatch):
    monkeypatch.setattr(catching_up, "OVERLAP_MS", 1000)
    monkeypatch.setattr(catching_up, "_MARK_EVERY_S", 0.05)
    await start()
    office.dm(office.nina, "one")
    await office.hears("Echo: one")
    server.stall_sockets()
    office.dm(office.nina, "two")
    time.sleep(1.5)  # It blocks the fleet's loop, as SIGSTOP would.
    await asyncio.sleep(0.2)
    server.drop_sockets()
    await office.hears("Echo: two")
