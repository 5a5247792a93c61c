"""One Rocket.Chat bot account."""

import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import aiohttp
from yarl import URL

from services.platforms.errors import Misconfigured, Refused, TryAgain
from services.platforms.history import CLOCK_SKEW_MS, has_upload, latest_of_thread
from services.platforms.model import Button, Check, Emoji, File, Message, Page, Person, Room
from services.platforms.rocketchat.ddp import Ddp, connect
from services.platforms.rocketchat.parsing import (
    SENDER_SKEW_MS,
    Parser,
    channel_kind,
    iso,
    person_of,
    room_of,
)
from services.platforms.rocketchat.rendering import defuse, render
from services.platforms.rocketchat.rest import NAME, UNEXPLAINED, Rest
from services.platforms.rocketchat.typist import Typist
from services.platforms.sockets import SILENCE_S, Json, skipping_unreadable
from services.platforms.text import TOPIC_CHARS, one_line, postable, units
from services.platforms.transport import checked_token, fetch_file, media_type_of, open_session

_SETTINGS = "Site_Url,Message_MaxAllowedSize,UI_Use_Real_Name,Threads_enabled"
_DEFAULT_LIMIT = 5000
_PAGE = 100
_TOPIC_ROUTES = {"public": "channels", "private": "groups", "group": "im", "direct": "im"}


@dataclass(frozen=True)
class _Account:
    me: Person
    roles: Sequence[str]
    settings: Json
    parser: Parser


class RocketChat:
    name = "rocketchat"
    has_buttons = False
    drops_repeats = True
    spreads_messages = False

    def __init__(self, url: str, user_id: str, token: str, silence_s: float = SILENCE_S) -> None:
        user_id, token = checked_token(user_id, NAME), checked_token(token, NAME)
        self._url, self._user_id = _checked_url(url), user_id
        self._http = open_session()
        self._rest = Rest(self._http, self._url, user_id, token)
        self._connect = partial(connect, self._http, self._url, user_id, token, silence_s)
        self._typist = Typist(self._connect, self._shown_name)
        self._known: _Account | None = None
        self._direct_rooms: dict[str, Room] = {}

    async def aclose(self) -> None:
        await self._typist.aclose()
        await self._http.close()

    async def me(self) -> Person:
        return (await self._account()).me

    async def now_ms(self) -> int:
        return await self._rest.now_ms()

    async def check_permissions(self) -> list[Check]:
        account = await self._account()
        is_bot, has_threads = "bot" in account.roles, bool(account.settings.get("Threads_enabled", True))
        no_role = f"Give @{account.me.username} the 'bot' role, or it is held to 10 calls a minute."
        no_threads = "Threads are off. Turn them on in the workspace's settings."
        return [
            Check("bot role", is_bot, "The account has the 'bot' role." if is_bot else no_role),
            Check("threads", has_threads, "Threads are on." if has_threads else no_threads),
        ]

    async def _account(self) -> _Account:
        if self._known is None:
            try:
                user = await self._rest.get("me")
            except Refused as error:
                raise Misconfigured(f"{error} Check the platform's url.", error.code) from None
            me, settings = person_of(user), await self._settings()
            parser = Parser(me, self._url, (settings.get("Site_Url") or self._url).rstrip("/"))
            self._known = _Account(me, user.get("roles", ()), settings, parser)
        return self._known

    async def _settings(self) -> Json:
        # Before version 7 they cannot be asked for by name, and the defaults are assumed.
        with suppress(Refused):
            reply = await self._rest.get("settings.public", _id=_SETTINGS)
            return {setting["_id"]: setting.get("value") for setting in reply["settings"]}
        return {}

    async def _shown_name(self) -> str:
        account = await self._account()
        return account.me.name if account.settings.get("UI_Use_Real_Name") else account.me.username

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[AsyncIterator[Message]]:
        parser = (await self._account()).parser
        async with self._connect() as ddp:
            await ddp.subscribe()
            yield self._live(ddp, parser)

    async def _live(self, ddp: Ddp, parser: Parser) -> AsyncIterator[Message]:
        while True:
            frame, message = await ddp.change(), None
            with skipping_unreadable(NAME):
                raw, about = frame["fields"]["args"][:2]
                message = parser.live(raw, await self._room_in(raw["rid"], about), about["roomParticipant"])
            if message:
                yield message

    async def _room_in(self, room: str, about: Json) -> Room:
        if about["roomType"] != "d":
            return Room(room, channel_kind(about["roomType"]), about.get("roomName") or "")
        # The frame does not say how many people a direct room holds, and that never changes.
        if room not in self._direct_rooms:
            try:
                self._direct_rooms[room] = await self.room(room)
            except Refused:
                return Room(room, "group")
        return self._direct_rooms[room]

    async def rooms(self) -> list[str]:
        return [each["rid"] for each in (await self._rest.get("subscriptions.get"))["update"]]

    async def missed(self, room: str, since_ms: int) -> Page:
        # The paged form of this call is newer, and skips messages that share a millisecond with a page's end.
        reply = await self._rest.get("chat.syncMessages", roomId=room, lastUpdate=iso(max(since_ms, 0)))
        changed = await self._stored(room, reply["result"]["updated"])
        return Page([message for message in changed if message.sent_ms > since_ms - SENDER_SKEW_MS])

    async def thread(self, room: str, thread: str, *, limit: int, after_ms: int = 0) -> list[Message]:
        if (root := await self._lookup(thread)) is None or root["rid"] != room:
            raise Refused("The room has no such thread.", "thread_not_found")
        replies: list[Json] = []
        while len(replies) < limit:
            count = min(_PAGE, limit - len(replies))
            page = await self._rest.get(
                "chat.getThreadMessages", tmid=thread, count=count, offset=len(replies), sort='{"ts":-1}'
            )
            replies += page["messages"]
            if not page["messages"] or len(replies) >= page["total"]:
                break
        return latest_of_thread(await self._stored(room, [*replies, root]), limit, after_ms)

    async def _stored(self, room: str, newest_first: Sequence[Json]) -> list[Message]:
        if not newest_first:
            return []
        parser, place, messages = (await self._account()).parser, await self.room(room), []
        for raw in reversed(newest_first):
            with skipping_unreadable(NAME):
                messages.append(parser.stored(raw, place))
        return messages

    async def _lookup(self, message: str) -> Json | None:
        with suppress(Refused):
            found: Json = (await self._rest.get("chat.getMessage", msgId=message))["message"]
            return found
        return None

    async def room(self, room: str) -> Room:
        return room_of((await self._rest.get("rooms.info", roomId=room))["room"])

    async def find_room(self, name: str) -> str | None:
        wanted = name.strip().removeprefix("#")
        joined = (await self._rest.get("subscriptions.get"))["update"]
        for key in ("rid", "name", "fname"):
            for each in joined:
                if each["t"] != "d" and (each.get(key) or "").casefold() == wanted.casefold():
                    return str(each["rid"])
        return None

    async def find_person(self, name: str) -> Person | None:
        # The id comes first: someone could take another's id as a user name.
        wanted = name.strip().removeprefix("@")
        for key in ("userId", "username"):
            with suppress(Refused):
                return person_of((await self._rest.get("users.info", **{key: wanted}))["user"])
        return None

    async def open_dm(self, person: str) -> str:
        username = (await self._rest.get("users.info", userId=person))["user"]["username"]
        room = (await self._rest.post("im.create", username=username))["room"]
        # For a name that it does not know, the server returns the bot's room with itself.
        if username not in room["usernames"]:
            raise Refused(f"{NAME} opened no direct room with @{username}.", "user_not_found")
        return str(room["_id"])

    async def limit(self) -> int:
        return int((await self._account()).settings.get("Message_MaxAllowedSize") or _DEFAULT_LIMIT)

    def size(self, markdown: str) -> int:
        return units(render(markdown))

    async def post(
        self,
        room: str,
        markdown: str,
        *,
        key: str,
        thread: str | None = None,
        buttons: Sequence[Button] = (),
        tried_ms: int | None = None,
    ) -> str:
        own_id = hashlib.sha256(f"{self._user_id} {room} {key}".encode()).hexdigest()[:24]
        message = {"_id": own_id, "rid": room, "msg": postable(render(markdown), await self.limit())}
        try:
            await self._rest.post("chat.sendMessage", message=message | _in(thread), previewUrls=[])
        except Refused as error:
            # A repeated id is refused with no code, as is a passing fault inside the server.
            earlier = await self._lookup(own_id)
            if earlier is None and error.code == UNEXPLAINED:
                raise TryAgain(str(error), error.code) from None
            if earlier is None or (earlier["u"]["_id"], earlier["rid"]) != (self._user_id, room):
                raise
        return own_id

    async def upload(
        self, room: str, name: str, content: bytes, *, thread: str | None = None, tried_ms: int | None = None
    ) -> None:
        name = one_line(name)
        if tried_ms is not None:
            since = await self.missed(room, tried_ms - CLOCK_SKEW_MS)
            if has_upload(since.messages, name, len(content), thread):
                return
        try:
            stored = await self._rest.post_form(f"rooms.media/{room}", _form(name, content, {}))
        except Refused as error:
            if error.code != "http_404":
                raise
            # Servers before 6.10 have only the route that version 8 removed.
            await self._rest.post_form(f"rooms.upload/{room}", _form(name, content, _in(thread)))
        else:
            await self._rest.post(f"rooms.mediaConfirm/{room}/{stored['file']['_id']}", **_in(thread))

    async def download(self, file: File, *, max_bytes: int) -> bytes:
        origin, credentials = URL(self._url).origin(), self._rest.credentials
        content, _ = await fetch_file(
            self._http, file.url, origin=origin, credentials=credentials, max_bytes=max_bytes
        )
        return content

    async def react(self, room: str, message: str, emoji: Emoji, *, on: bool = True) -> None:
        await self._rest.post("chat.react", messageId=message, emoji=f":{emoji}:", shouldReact=on)

    def typing(self, room: str, *, thread: str | None = None, on: bool = True) -> None:
        self._typist.show(room, thread, on)

    async def set_topic(self, room: str, topic: str) -> None:
        place, topic = await self.room(room), defuse(one_line(topic)[:TOPIC_CHARS])
        if topic != place.topic:
            await self._rest.post(f"{_TOPIC_ROUTES[place.kind]}.setTopic", roomId=room, topic=topic)


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        if (parsed := URL(url.strip())).scheme in ("http", "https") and parsed.host and not parsed.user:
            return f"{parsed.origin()}{parsed.raw_path}".rstrip("/")
    raise Misconfigured(f"The url of {NAME} must look like https://chat.example.com.", "bad_url")


def _in(thread: str | None) -> dict[str, str]:
    return {"tmid": thread} if thread else {}


def _form(name: str, content: bytes, fields: dict[str, str]) -> aiohttp.FormData:
    form = aiohttp.FormData(fields, quote_fields=False)
    form.add_field("file", content, filename=name, content_type=media_type_of(name))
    return form
