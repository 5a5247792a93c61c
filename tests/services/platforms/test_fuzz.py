"""Real frames with parts replaced by any JSON. Each gives a sound message or is skipped."""

import asyncio
import json
from contextlib import aclosing, suppress
from copy import deepcopy
from dataclasses import asdict
from types import SimpleNamespace

from aiohttp import WSMsgType
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from services.platforms.errors import PlatformError
from services.platforms.model import Message, Person
from services.platforms.rocketchat import parsing as rocketchat
from services.platforms.rocketchat.adapter import RocketChat
from services.platforms.rocketchat.ddp import STREAM, Ddp
from services.platforms.slack import parsing as slack
from services.platforms.slack.adapter import Slack
from services.platforms.sockets import Socket

ME, SOUND = Person("B1", "fleet", "Fleet"), TypeAdapter(Message)
GONE = object()

SAID = {
    "_id": "m1",
    "rid": "r1",
    "tmid": "m0",
    "msg": "[ ](u) @fleet hi",
    "ts": {"$date": 1},
    "_updatedAt": {"$date": 2},
    "u": {"_id": "u1", "username": "ana", "name": "Ana"},
    "mentions": [{"_id": "B1"}],
    "files": [{"_id": "f1", "name": "a.txt", "type": "text/plain", "size": 1}],
    "attachments": [{"message_link": "u", "author_name": "Sam", "text": "quoted"}],
}
ABOUT = {"roomType": "c", "roomName": "general", "roomParticipant": True}
CHANGED = {"msg": "changed", "collection": STREAM, "fields": {"args": [SAID, ABOUT]}}
HANDSHAKE = [{"msg": "connected"}, {"msg": "ping", "id": "1"}, {"msg": "result", "result": {"id": "B1"}}]
HANDSHAKE += [{"msg": "ready"}]
EVENT = {
    "type": "message",
    "channel": "C1",
    "channel_type": "channel",
    "user": "u1",
    "ts": "2.5",
    "thread_ts": "1.5",
    "text": "<@B1> <https://a.example|hi>",
    "files": [{"name": "a", "mimetype": "b", "size": 1, "url_private": "c"}],
    "attachments": [{"is_share": True, "author_name": "Sam", "text": "quoted"}],
}
ENVELOPE = {"type": "events_api", "envelope_id": "e1", "payload": {"event": EVENT}}

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
values = st.recursive(
    scalars | st.sampled_from(["\ud83d", "1e999", "-1.", 10**30]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["_id", "$date", "error"]), inner)
    ),
    max_leaves=3,
)


def paths(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in items:
        yield (*path, key)
        yield from paths(inner, (*path, key))


@st.composite
def spoilt(draw, sound):
    holder = whole = deepcopy(sound)
    *way, last = draw(st.sampled_from(list(paths(sound))))
    for key in way:
        holder = holder[key]
    holder[last] = draw(values | st.just(GONE))
    if holder[last] is GONE:
        del holder[last]
    return whole


def socket_with(frames):
    """It closes after the last."""
    waiting = iter(SimpleNamespace(type=WSMsgType.TEXT, data=json.dumps(frame)) for frame in frames)

    async def receive():
        return next(waiting, SimpleNamespace(type=WSMsgType.CLOSED))

    return Socket("Test", SimpleNamespace(receive=receive, send_json=lambda _: asyncio.sleep(0)))


async def check(live, last):
    """The sound frame that follows the spoilt one must still arrive."""
    messages = []
    with suppress(PlatformError):
        async for message in live:
            messages.append(message)
    assert messages[-1].text == last
    for message in messages:
        assert SOUND.validate_json(json.dumps(asdict(message)), strict=True) == message


@given(spoilt(CHANGED).filter(lambda frame: "'roomType': 'd'" not in str(frame)))
def test_rocketchat(frame):
    async def run():
        ddp, parser = Ddp(socket_with([frame, CHANGED]), 1), rocketchat.Parser(ME, "u", "u")
        async with aclosing(RocketChat("http://127.0.0.1", "B1", "token")) as platform:
            await check(platform._live(ddp, parser), "hi")

    asyncio.run(run())


@given(spoilt(ENVELOPE))
def test_slack(frame):
    async def run():
        socket, parser = socket_with([frame, ENVELOPE]), slack.Parser(ME, "BB", "u")
        async with aclosing(Slack("token", "token", "http://127.0.0.1")) as platform:
            platform._people.find = lambda _: asyncio.sleep(0)
            await check(platform._live(socket, parser, 0), "[hi](https://a.example)")

    asyncio.run(run())


@given(spoilt(HANDSHAKE) | spoilt([HANDSHAKE[0], {"msg": "result", "error": {"error": 403}}]))
def test_a_ddp_handshake_ends_well_or_in_a_sentence(frames):
    async def run():
        ddp = Ddp(socket_with(frames), 1)
        try:
            await ddp.log_in("B1", "token")
            await ddp.subscribe()
        except PlatformError as error:
            assert str(error).endswith(".")
        else:
            assert HANDSHAKE[2] in frames

    asyncio.run(run())
