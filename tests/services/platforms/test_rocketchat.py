"""What only Rocket.Chat does."""

import aiohttp
import pytest

from services.platforms.checks import diagnose
from services.platforms.errors import Misconfigured, Refused, TryAgain
from tests.services.platforms.reading import heard, up_to
from tests.standins.rocketchat_and_slack import Attachment
from tests.support.waiting import until


@pytest.fixture
def platform_name():
    return "rocketchat"


async def failures(platform, **wanted):
    return " ".join(check.detail for check in await diagnose(platform, **wanted) if not check.ok)


@pytest.mark.parametrize("real_names", [False, True])
async def test_typing_shows_without_listening_and_after_a_lost_socket(server, platform, room, real_names):
    server.settings["UI_Use_Real_Name"] = real_names
    platform.typing(room, thread="M1")
    await until(lambda: server.typing == {(room, "M1"): True})
    server.drop_sockets()
    await until(lambda: platform.typing(room, thread="M1", on=False) or not server.typing[room, "M1"])


async def test_the_servers_pings_are_answered(server, platform, room, ana):
    server.updated_first = False
    async with platform.listen() as messages:
        server.send_raw({"msg": "ping", "id": "7"})
        server.say(room, ana, "hello")
        await heard(messages)
        await until(lambda: server.calls["pong"])


async def test_a_message_sent_again_is_marked_or_keeps_its_id(server, platform, room, ana):
    async with platform.listen() as messages:
        server.hold_frames()
        said = server.say(room, ana, "@fleet see https://example.com")
        server.preview_link(said)
        server.react(said, ana, "eyes")
        server.release_frames_reversed()
        seen = [await anext(messages) for _ in range(3)]
    assert [(message.id, message.noise) for message in seen] == [(said, "resent"), (said, None), (said, None)]


async def test_an_encrypted_room_is_marked_and_named_by_the_doctor(server, platform, room, ana):
    async with platform.listen() as messages:
        server.say_encrypted(room, ana)
        [message] = await up_to(messages, bool)
    assert (message.noise, message.text) == ("encrypted", "")
    assert "encryption" in await failures(platform, channels=["support"])


async def test_a_moderators_words_are_not_the_authors(server, platform, room, ana):
    server.edit(server.say(room, ana, "hello"), "@fleet !approve H-1", by=server.add_user("mod"))
    assert [message.noise for message in (await platform.missed(room, 0)).messages] == ["edited"]


async def test_a_caption_is_text_and_a_quote_is_not(server, platform, room, ana):
    upload = server.say(room, ana, "", files=[Attachment("a.txt", b"a")])
    server.posts[upload].extra["attachments"] = [{"type": "file", "description": "read this"}]
    server.say(room, ana, f"[ ]({server.url}/channel/support?msg={upload}) @fleet !approve")
    assert [message.text for message in (await platform.missed(room, 0)).messages] == [
        "read this",
        "!approve",
    ]


async def test_the_servers_own_size_limit_counts(server, platform):
    server.settings["Message_MaxAllowedSize"] = 700
    assert await platform.limit() == 700


async def test_an_old_server_takes_files_too(server, platform, room, ana):
    server.old_version = True
    root = server.say(room, ana, "the report?")
    await platform.upload(room, "a.csv", b"a,b", thread=root)
    assert [(post.thread, post.files[0].media_type) for post in server.posted()] == [(root, "text/csv")]
    assert await platform.limit() == 5000


async def test_a_file_that_is_too_large_is_refused(server, platform, room):
    server.max_file_bytes = 2
    with pytest.raises(Refused) as caught:
        await platform.upload(room, "a.csv", b"a,b")
    assert caught.value.code == "too_large"


async def test_a_topic_needs_a_moderator(platform, room):
    with pytest.raises(Refused, match="moderator"):
        await platform.set_topic(room, "Launch")


async def test_without_the_bot_role_calls_are_limited_and_the_doctor_says_so(server, platform, room):
    server.roles = ["user"]
    assert "'bot' role" in await failures(platform)
    with pytest.raises(TryAgain) as caught:
        for number in range(11):
            await platform.post(room, "hello", key=str(number))
    assert len(server.posted()) == 10 and caught.value.after_s > 0


async def test_the_doctor_names_a_second_factor_a_wrong_address_and_threads(server, connect):
    server.settings["Threads_enabled"] = False
    assert "Threads are off" in await failures(connect(url=f"{server.url}/"))
    assert "url" in await failures(connect(url=f"{server.url}/home"))
    server.wants_totp = True
    assert "Ignore Two Factor Authentication" in await failures(connect())
    with pytest.raises(Misconfigured, match="https://"):
        connect(url="chat.example.com")


async def test_a_redirected_socket_never_gets_the_token(server, platform):
    await platform.me()
    server.fail("any", "redirect")
    with pytest.raises(Misconfigured):
        async with platform.listen():
            pass
    assert server.elsewhere_got == []


async def test_the_stand_in_does_ping_and_quote_for_raw_text(server, room, ana):
    server.roles = ["bot", "user"]
    text = f"(@all) {server.url}/x?%6Dsg={server.say(server.dm(ana), ana, 'my salary')}"
    headers = {"X-User-Id": server.bot, "X-Auth-Token": server.account()["token"]}
    async with aiohttp.ClientSession(server.url, headers=headers) as http:
        await http.post("/api/v1/chat.sendMessage", json={"message": {"rid": room, "msg": text}})
    assert (server.pings, server.leaks) == ([text], ["my salary"])
