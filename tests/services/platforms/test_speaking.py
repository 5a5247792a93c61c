"""What every platform must do with what the fleet says."""

from dataclasses import replace

import pytest

from services.platforms.checks import diagnose
from services.platforms.errors import Misconfigured, Refused, TryAgain
from services.platforms.splitting import split
from tests.services.platforms.reading import all_of
from tests.standins.rocketchat_and_slack import Attachment


@pytest.fixture
async def file(server, platform, room, ana):
    server.say(room, ana, "", files=[Attachment("notes.txt", b"x" * 100_000, "text/plain")])
    [message] = await all_of(await platform.missed(room, 0))
    return message.files[0]


async def test_a_reply_goes_to_its_thread(server, platform, room, ana):
    root = server.say(room, ana, "question")
    posted = await platform.post(room, "**Yes**, *really*.", key="1", thread=root)
    assert [(p.id, p.thread, p.text) for p in server.posted(room)] == [(posted, root, "*Yes*, _really_.")]


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("fault", ["lost", "dropped", "429", "5xx"])
async def test_a_key_is_posted_once_through_a_fault_and_a_restart(
    server, connect, room, ana, fault, threaded
):
    server.page_size = 2
    thread = server.say(room, ana, "question") if threaded else None
    await connect().post(room, "answer", key="earlier", thread=thread)
    tried_ms = server.now_ms()
    server.fail("post", fault)
    with pytest.raises(TryAgain):
        await connect().post(room, "answer", key="1", thread=thread)
    assert len(server.posted()) == 1 + (fault == "lost")
    for _ in range(5):
        server.say(room, ana, "meanwhile", thread=thread)

    ids = {await connect().post(room, "answer", key="1", thread=thread, tried_ms=tried_ms) for _ in range(2)}

    assert [{post.id} for post in server.posted()[1:]] == [ids]


async def test_one_key_may_go_to_two_rooms(server, platform, room, ana):
    for each in (room, server.dm(ana)):
        await platform.post(each, "news", key="1", tried_ms=server.now_ms())
    assert len(server.posted()) == 2


async def test_a_rate_limit_names_its_wait_whatever_the_servers_clock(server, platform, room):
    server.clock_offset_ms = 3_600_000
    server.fail("post", "429", after_s=20)
    with pytest.raises(TryAgain) as caught:
        await platform.post(room, "hello", key="1")
    assert 19 <= caught.value.after_s <= 21


async def test_a_closed_room_refuses_for_good(server, platform, room, ana):
    server.rooms[room].archived = True
    for closed in (room, server.add_room("board", ana, private=True, joined=False), "C404"):
        with pytest.raises(Refused):
            await platform.post(closed, "hello", key="1")


async def test_a_revoked_token_is_no_fault_of_the_rooms(server, platform, room):
    await platform.me()
    server.revoke_token()
    with pytest.raises(Misconfigured):
        await platform.post(room, "hello", key="1")
    server.restore_token()
    await platform.post(room, "hello", key="1")
    assert len(server.posted()) == 1


async def test_a_redirect_never_gets_the_token(server, platform):
    server.fail("any", "redirect")
    with pytest.raises(Misconfigured, match="redirects"):
        await platform.me()
    assert server.elsewhere_got == []


async def test_the_limit_is_exact_and_split_answers_pass_it(server, platform, room):
    limit = await platform.limit()
    await platform.post(room, "😀" * (limit // 2), key="fits")
    for text in ("😀" * (limit // 2) + "!", " \n"):
        with pytest.raises(Refused):
            await platform.post(room, text, key="does not")

    pieces = split("@all <&> 😀 word. " * 1000, limit, platform.size)
    for index, piece in enumerate(pieces):
        await platform.post(room, piece, key=str(index))
    assert len(server.posted()) == 1 + len(pieces)
    assert sum(post.text.count("word") for post in server.posted()) == 1000


async def test_text_pings_no_room_and_quotes_no_message(server, platform, room, ana):
    server.roles = ["bot", "user"]
    secret = server.say(dm := server.dm(ana), ana, "my salary")
    [message] = await all_of(await platform.missed(dm, 0))
    texts = [
        *("@all", "**@here**", "(@all)", "&#64;all", r"\@here", "`@all`", "```\n@all\n```", "@[all]()"),
        *("<!channel>", "&lt;!here&gt;", "[x](!channel)", "`<!everyone>`", "[<!here>](https://example.com)"),
        *(f"{server.url}/x?{key}={secret}" for key in ("msg", "%6Dsg", "a=1&msg", "a=1&amp;msg", "&#109;sg")),
        *(f"[ ]({server.url}/x?msg={secret})", f"<{server.url}/x?msg={secret}|here>", message.link),
    ]
    for text in texts:
        await platform.post(room, text, key=text)

    assert len(server.posted()) == len(texts)
    assert server.pings == server.leaks == []
    assert message.link in server.posted()[-1].text


async def test_reactions_are_set_not_toggled(server, platform, room, ana):
    said = server.say(room, ana, "hello")
    for _ in range(2):
        await platform.react(room, said, "eyes")
    assert server.posts[said].reactions == {"eyes": {server.bot}}
    for _ in range(2):
        await platform.react(room, said, "eyes", on=False)
    assert server.posts[said].reactions == {}


@pytest.mark.parametrize("private", [False, True])
async def test_a_topic_is_set_once_and_cut_to_size(server, platform, private):
    room = server.add_room("launch", private=private)
    server.rooms[room].moderators.add(server.bot)
    for _ in range(2):
        await platform.set_topic(room, "Launch\nplan <!channel> " + "&" * 300)
    assert server.rooms[room].topic.startswith("Launch plan ")
    assert (len(server.posts), server.pings) == (1, [])


async def test_people_and_channels_are_found_by_name_or_id(server, platform, room, ana):
    server.page_size = 1
    server.add_room("elsewhere", ana, joined=False)
    server.dm(ana)
    assert (await platform.me()).id == server.bot
    assert [(await platform.find_person(name)).id for name in ("ana", "@ana", ana)] == [ana] * 3
    assert [await platform.find_person(name) for name in ("nobody", "Ana Lima", "U404")] == [None] * 3
    assert [await platform.find_room(name) for name in ("#support", "Support", room)] == [room] * 3
    assert [await platform.find_room(name) for name in ("#elsewhere", "ana")] == [None] * 2


async def test_a_dm_is_opened_with_that_person_only(server, platform, ana):
    assert await platform.open_dm(ana) == await platform.open_dm(ana) == server.dm(ana)
    with pytest.raises(Refused):
        await platform.open_dm("U404")


@pytest.mark.parametrize("fault", ["lost", "5xx"])
async def test_a_file_is_uploaded_once(server, platform, room, ana, fault):
    root, tried_ms = server.say(room, ana, "the report?"), server.now_ms()
    server.fail("upload", fault)
    with pytest.raises(TryAgain):
        await platform.upload(room, 'Q1 "ż".csv', b"a,b", thread=root)
    await platform.upload(room, 'Q1 "ż".csv', b"a,b", thread=root, tried_ms=tried_ms)

    [post] = server.posted()
    assert (post.thread, post.files[0].name, post.files[0].content) == (root, 'Q1 "ż".csv', b"a,b")


async def test_a_download_is_bounded_whatever_size_is_claimed(platform, file):
    with pytest.raises(Refused) as caught:
        await platform.download(replace(file, size=1), max_bytes=99_999)
    assert caught.value.code == "too_large"


async def test_a_download_takes_the_token_to_no_other_origin(server, platform, file):
    for url in (f"{server.elsewhere}/x", f"{server.url}@{server.elsewhere.removeprefix('http://')}/x", ""):
        with pytest.raises(Refused):
            await platform.download(replace(file, url=url), max_bytes=10**6)
    assert server.elsewhere_got == []

    server.redirects_files = True
    assert len(await platform.download(file, max_bytes=10**6)) == 100_000
    [headers] = server.elsewhere_got
    assert server.bot not in str(headers)


async def test_a_denied_download_is_not_taken_for_the_file(server, platform, file, room):
    server.fail("download", "5xx")
    with pytest.raises(TryAgain):
        await platform.download(file, max_bytes=10**6)
    server.rooms[room].members.remove(server.bot)
    with pytest.raises(Refused):
        await platform.download(file, max_bytes=10**6)


async def test_the_doctor_passes_a_good_setup_and_posts_nothing(server, platform, room):
    checks = await diagnose(platform, channels=["#support"], people=["ana"])
    assert {check.subject for check in checks if check.ok} >= {"sign-in", "socket", "#support", "ana"}
    assert all(check.ok for check in checks) and not server.posts


async def test_the_doctor_names_each_fix(server, platform):
    server.add_room("tech", joined=False)
    server.accepts_sockets = False
    checks = await diagnose(platform, channels=["#tech"], people=["nobody"])
    failed = {check.subject: check.detail for check in checks if not check.ok}
    assert failed.keys() == {"socket", "#tech", "nobody"}
    assert "Upgrade" in failed["socket"] and "/invite @fleet" in failed["#tech"]

    server.revoke_token()
    assert not all(check.ok for check in await diagnose(platform))


async def test_a_token_with_stray_characters_is_named_but_not_shown(server, connect):
    with pytest.raises(Misconfigured) as caught:
        connect(**{key: "hun\nter2" for key in server.account() if "token" in key})
    assert "ter2" not in str(caught.value)
