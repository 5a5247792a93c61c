"""What every platform must do with what people say."""

import asyncio

import pytest

from services.platforms.errors import Misconfigured, Refused, TryAgain
from tests.services.platforms.reading import all_of, heard, up_to
from tests.standins.rocketchat_and_slack import Attachment

HOUR_MS = 3_600_000


async def test_a_mention_arrives_once_and_without_the_mention(server, platform, room, ana):
    async with platform.listen() as messages:
        said = server.say(room, ana, f"{server.mention()} is 1 < 2 && 3 > 2?")
        server.say(room, ana, "lunch?", thread=said)
        mention, reply = await heard(messages), await heard(messages)

    assert (mention.id, mention.room, mention.kind, mention.thread) == (said, room, "public", None)
    assert (mention.author, mention.author_name) == (ana, "Ana Lima")
    assert (mention.text, mention.mentioned) == ("is 1 < 2 && 3 > 2?", True)
    assert mention.sent_ms == mention.changed_ms == server.posts[said].at_ms
    assert (reply.text, reply.mentioned, reply.thread) == ("lunch?", False, said)


async def test_a_similar_name_is_not_the_bots(server, platform, room, ana):
    other = server.add_user("fleet.two", "fleet.two")
    async with platform.listen() as messages:
        server.say(room, ana, f"{server.mention(other)} hello")
        server.say(room, ana, f"{server.mention()}: ask {server.mention(other)}")
        assert not (await heard(messages)).mentioned
        assert (await heard(messages)).text == "ask @fleet.two"


async def test_each_kind_of_room_is_told_apart(server, platform, room, ana):
    rooms = {
        "public": room,
        "private": server.add_room("board", ana, private=True),
        "direct": server.dm(ana),
        "group": server.dm(ana, server.add_user("bo")),
    }
    async with platform.listen() as messages:
        for kind, each in rooms.items():
            server.say(each, ana, "hello")
            assert (await heard(messages)).kind == kind == (await platform.room(each)).kind


async def test_only_what_a_person_newly_says_in_a_joined_room_is_free_of_noise(server, platform, room, ana):
    call = f"{server.mention()} hello"
    old = server.say(room, ana, call)
    server.redelivers = False
    server.clock_offset_ms = HOUR_MS
    async with platform.listen() as messages:
        await platform.post(room, "mine", key="1")
        server.say(room, ana, call, webhook=True)
        server.say(server.add_room("elsewhere", ana, joined=False), ana, call)
        server.join(room, server.add_user("bo"))
        server.react(old, ana, "eyes")
        server.react(old, ana, "eyes", on=False)
        server.edit(old, f"{call} again")
        server.say(room, ana, "the end")
        seen = await up_to(messages, lambda message: message.noise is None)

    assert seen[-1].text == "the end"
    assert {message.noise for message in seen} >= {"own", "bot", "system", "edited"}


async def test_unaddressed_messages_cost_no_call(server, platform, room, ana):
    async with platform.listen() as messages:
        calls = server.calls.total()
        said = [server.say(room, ana, f"chatter {number}") for number in range(100)]
        assert [(await heard(messages)).id for _ in said] == said
        assert server.calls.total() == calls


@pytest.mark.parametrize(
    "frame",
    [
        "not json",
        "[]",
        "null",
        pytest.param("[" * 100_000, id="deep"),
        {"msg": "news", "type": "news"},
        {"msg": "changed", "collection": "stream-room-messages", "fields": {"args": [{}, 3]}},
        {"type": "events_api", "envelope_id": "E", "payload": {"event": {"type": "message", "text": 3}}},
    ],
)
async def test_an_unknown_frame_is_skipped(server, platform, room, ana, frame):
    async with platform.listen() as messages:
        server.send_raw(frame)
        server.say(room, ana, "half an emoji: \ud83d")
        assert (await heard(messages)).text == "half an emoji: ?"


@pytest.mark.parametrize(("fault", "code"), [("drop_sockets", "closed"), ("stall_sockets", "silent")])
async def test_a_dead_socket_is_noticed_and_a_new_one_works(server, connect, room, ana, fault, code):
    with pytest.raises(TryAgain) as caught:
        async with connect(silence_s=0.5).listen() as messages:
            getattr(server, fault)()
            await heard(messages)
    assert caught.value.code == code

    async with connect().listen() as messages:
        server.say(room, ana, "back")
        assert (await heard(messages)).text == "back"


async def test_a_quiet_socket_is_not_taken_for_a_dead_one(connect):
    async with connect(silence_s=0.6).listen() as messages:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(messages), 1)


async def test_a_revoked_token_is_told_from_an_outage(server, platform):
    with pytest.raises(TryAgain):
        async with platform.listen() as messages:
            server.revoke_token()
            await heard(messages)
    with pytest.raises(Misconfigured, match="token") as caught:
        async with platform.listen():
            pass
    assert server.users[server.bot].token not in str(caught.value)


async def test_two_accounts_each_know_their_own_mention(server, connect, ana):
    tech = server.add_bot("tech")
    room = server.add_room("both", ana, tech)
    async with connect().listen() as first, connect(tech).listen() as second:
        server.say(room, ana, f"{server.mention(tech)} hello")
        assert [(await heard(first)).mentioned, (await heard(second)).mentioned] == [False, True]


async def test_catching_up_finds_new_dms_and_replies_to_old_threads_in_order(server, platform, room, ana):
    server.page_size = 2
    server.clock_offset_ms = -3 * HOUR_MS
    old, reacted = server.say(room, ana, "old"), server.say(room, ana, f"{server.mention()} older news")
    server.say(room, ana, "old reply", thread=old)
    server.clock_offset_ms += HOUR_MS
    since = await platform.now_ms()
    server.react(reacted, ana, "eyes")
    said = [server.say(room, ana, f"{server.mention()} {number}") for number in range(5)]
    replies = [server.say(room, ana, f"reply {number}", thread=old) for number in range(5)]
    server.react(said[0], ana, "eyes")
    server.edit(said[1], f"{server.mention()} one")
    server.say(dm := server.dm(ana), ana, "anyone?")
    server.add_room("elsewhere", ana, joined=False)

    assert sorted(await platform.rooms()) == sorted([room, dm])
    first = await platform.missed(room, since)
    server.fail("history", "429", times=bool(first.more) * 2)
    missed = await all_of(first)
    assert [message.id for message in missed] == said + replies
    assert [message.text for message in missed[:2]] == ["0", "one"]
    assert all(message.noise is None for message in missed)
    [direct] = await all_of(await platform.missed(dm, since))
    assert (direct.kind, direct.text, direct.author_name) == ("direct", "anyone?", "Ana Lima")


async def test_a_long_thread_gives_its_start_and_its_latest(server, platform, room, ana):
    server.page_size = 15
    root = server.say(room, ana, "start")
    replies = [server.say(room, ana, str(number), thread=root) for number in range(130)]
    mine = await platform.post(room, "noted", key="1", thread=root)

    whole = await platform.thread(room, root, limit=120)
    assert [message.id for message in whole] == [root, *replies[-118:], mine]
    assert (whole[0].author_name, whole[-1].noise) == ("Ana Lima", "own")
    assert [message.id for message in await platform.thread(room, root, limit=1)] == [root]
    rest = await platform.thread(room, root, limit=50, after_ms=whole[-3].sent_ms)
    assert [message.id for message in rest] == [replies[-1], mine]


async def test_a_thread_of_another_room_is_not_read(server, platform, room, ana):
    secret = server.say(server.dm(ana), ana, "secret")
    with pytest.raises(Refused):
        await platform.thread(room, secret, limit=10)


async def test_files_and_voice_come_with_their_message(server, platform, room, ana):
    sent = [Attachment("plan ż/1.png", b"picture", "image/png"), Attachment("a.mp3", b"sound", "audio/mpeg")]
    async with platform.listen() as messages:
        server.say(room, ana, "", files=sent)
        files = (await heard(messages)).files

    assert [(f.name, f.size, f.voice) for f in files] == [("plan ż/1.png", 7, False), ("a.mp3", 5, True)]
    assert [await platform.download(file, max_bytes=7) for file in files] == [b"picture", b"sound"]
