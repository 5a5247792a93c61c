"""One Slack app.

The SDK's socket client reconnects by itself, for ever and unseen, and reorders frames. A caller must
know of each gap to catch up on it, so the socket is read here.
"""

import hashlib
import json
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from yarl import URL

from services.platforms.errors import Misconfigured, Refused, TryAgain
from services.platforms.history import CLOCK_SKEW_MS, has_upload, latest_of_thread
from services.platforms.model import Button, Check, Emoji, File, Message, Page, Person, Room, RoomKind
from services.platforms.slack.backlog import PAGE, Backlog
from services.platforms.slack.parsing import Parser, decode, room_of, timestamp
from services.platforms.slack.people import People
from services.platforms.slack.rendering import blocks, escape, render
from services.platforms.slack.web import NAME, Web
from services.platforms.sockets import SILENCE_S, Json, Socket, open_socket, skipping_unreadable
from services.platforms.text import TOPIC_CHARS, one_line, postable, units
from services.platforms.transport import (
    TRANSFER,
    checked_token,
    fetch_file,
    http_error,
    open_session,
    reaching,
    server_time_ms,
)

SCOPES = (
    *(f"{kind}:{right}" for kind in ("channels", "groups", "im", "mpim") for right in ("history", "read")),
    *("chat:write", "files:read", "files:write", "im:write", "reactions:write", "users:read"),
)

# What a section above buttons can hold.
_LIMIT = 3000
# How long the socket of a frozen or unreachable listener is taken to stay open.
_STALE_SOCKET_S = 60
_MARKER = "fleetbus_message"
_BOT_TOKEN_FIX = "Copy the bot token (xoxb-…) from the app's 'OAuth & Permissions' page."
_APP_TOKEN_FIX = "Create an app-level token (xapp-…) with connections:write under 'Basic Information'."


class Slack:
    name = "slack"
    has_buttons = True
    drops_repeats = False
    spreads_messages = True

    def __init__(self, bot_token: str, app_token: str, url: str | None, silence_s: float = SILENCE_S) -> None:
        bot_token, app_token = checked_token(bot_token, NAME), checked_token(app_token, NAME)
        api = (url or "https://slack.com").rstrip("/")
        self._files = URL("https://files.slack.com" if api == "https://slack.com" else api).origin()
        self._credentials = {"Authorization": f"Bearer {bot_token}"}
        self._http, self._silence_s = open_session(), silence_s
        self._web = Web(self._http, api, bot_token, _BOT_TOKEN_FIX)
        self._app = Web(self._http, api, app_token, _APP_TOKEN_FIX)
        self._people = People(self._web)
        self._known: Parser | None = None

    async def aclose(self) -> None:
        await self._http.close()

    async def me(self) -> Person:
        return (await self._parser()).me

    async def now_ms(self) -> int:
        return server_time_ms((await self._web.call("auth.test"))[1])

    async def check_permissions(self) -> list[Check]:
        _, headers = await self._web.call("auth.test")
        granted = headers.get("X-OAuth-Scopes", "").replace(",", " ").split()
        if missing := [scope for scope in SCOPES if scope not in granted]:
            return [Check("scopes", False, f"Add these scopes and reinstall the app: {', '.join(missing)}.")]
        return [Check("scopes", True, "The app has the scopes that it needs.")]

    async def _parser(self) -> Parser:
        if self._known is None:
            who = await self._web.post("auth.test")
            if "bot_id" not in who:
                raise Misconfigured(f"The token for {NAME} is not a bot's. {_BOT_TOKEN_FIX}", "bad_token")
            self._known = Parser(Person(who["user_id"], who["user"], who["user"]), who["bot_id"], who["url"])
        return self._known

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[AsyncIterator[Message]]:
        parser = await self._parser()
        try:
            url = (await self._app.post("apps.connections.open"))["url"]
        except Refused as error:
            raise Misconfigured(f"{error} {_APP_TOKEN_FIX}", error.code) from None
        async with open_socket(self._http, NAME, url, self._silence_s) as socket:
            if (hello := await socket.receive()).get("type") != "hello":
                raise TryAgain(f"{NAME} turned the socket away. Check that Socket Mode is on.", "closed")
            is_alone = hello.get("num_connections", 1) == 1
            yield self._live(socket, parser, 0 if is_alone else time.monotonic() + _STALE_SOCKET_S)

    async def _live(self, socket: Socket, parser: Parser, shared_until: float) -> AsyncIterator[Message]:
        while (frame := await socket.receive()).get("type") != "disconnect":
            message = None
            with skipping_unreadable(NAME):
                message = await self._unwrap(frame, parser)
            if message and time.monotonic() < shared_until:
                message = replace(message, may_overtake=True)
            if message:
                yield await self._named_if_addressed(message)
            if "envelope_id" in frame:
                await socket.send({"envelope_id": frame["envelope_id"]})
        raise TryAgain(f"{NAME} asks for a new socket.", "closed")

    async def _unwrap(self, frame: Json, parser: Parser) -> Message | None:
        # An `app_mention` only repeats a `message`, with less in it.
        match frame:
            # Each reply changes its thread's first message too, and so does a link's preview.
            case {"payload": {"event": {"subtype": "message_changed", "message": raw}}} if (
                "edited" not in raw
            ):
                return None
            case {"type": "events_api", "payload": {"event": {"type": "message"} as event}}:
                return parser.event(event)
            case {"type": "interactive", "payload": {"type": "block_actions"} as payload}:
                return parser.press(payload, await self._kind_of_press(payload["container"]["channel_id"]))
        return None

    async def _kind_of_press(self, room: str) -> RoomKind:
        # No catch-up finds a press, so it must not be lost to a failed call. Others may be in the room.
        try:
            return (await self.room(room)).kind
        except (Refused, TryAgain):
            return "direct" if room.startswith("D") else "private"

    async def _named_if_addressed(self, message: Message) -> Message:
        addressed = message.noise is None and (message.mentioned or message.kind == "direct")
        return await self._people.named(message) if addressed else message

    async def rooms(self) -> list[str]:
        return [each["id"] for each in await self._joined("public_channel,private_channel,mpim,im")]

    async def _joined(self, types: str) -> list[Json]:
        pages = self._web.pages("users.conversations", types=types, exclude_archived=True, limit=PAGE)
        return [channel async for page in pages for channel in page["channels"]]

    async def missed(self, room: str, since_ms: int) -> Page:
        return await Backlog(self._web, room, since_ms, partial(self._stored, room)).history()

    async def thread(self, room: str, thread: str, *, limit: int, after_ms: int = 0) -> list[Message]:
        messages = await self._stored(room, await self._said(room, thread, after_ms))
        return [await self._people.named(each) for each in latest_of_thread(messages, limit, after_ms)]

    async def _said(self, room: str, thread: str | None, since_ms: int) -> list[Json]:
        """In one thread, or outside all threads."""
        pages = self._web.pages(
            "conversations.replies" if thread else "conversations.history",
            channel=room,
            ts=thread,
            oldest=timestamp(since_ms),
            include_all_metadata=True,
            limit=PAGE,
        )
        return [raw async for page in pages for raw in page["messages"]]

    async def _stored(self, room: str, raws: Sequence[Json]) -> list[Message]:
        if not raws:
            return []
        parser, kind, messages = await self._parser(), (await self.room(room)).kind, []
        for raw in raws:
            with skipping_unreadable(NAME):
                messages.append(await self._named_if_addressed(parser.stored(raw, room, kind)))
        return messages

    async def room(self, room: str) -> Room:
        return room_of((await self._web.get("conversations.info", channel=room))["channel"])

    async def find_room(self, name: str) -> str | None:
        wanted = name.strip().removeprefix("#")
        channels = await self._joined("public_channel,private_channel")
        return next((c["id"] for c in channels if wanted == c["id"] or wanted.lower() == c["name"]), None)

    async def find_person(self, name: str) -> Person | None:
        return await self._people.find(name)

    async def open_dm(self, person: str) -> str:
        return str((await self._web.post("conversations.open", users=person))["channel"]["id"])

    async def limit(self) -> int:
        return _LIMIT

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
        text = postable(render(markdown), _LIMIT)
        # Anyone in the workspace can read the marker.
        marker = {"event_type": _MARKER, "event_payload": {"key": hashlib.sha256(key.encode()).hexdigest()}}
        if tried_ms is not None:
            parser = await self._parser()
            for raw in await self._said(room, thread, tried_ms - CLOCK_SKEW_MS):
                if parser.is_own(raw) and marker.items() <= raw.get("metadata", {}).items():
                    return str(raw["ts"])
        body: Json = {"channel": room, "text": text, "metadata": marker}
        body |= {"unfurl_links": False, "unfurl_media": False}
        body |= {"thread_ts": thread} if thread else {}
        body |= {"blocks": blocks(text, buttons)} if buttons else {}
        return str((await self._web.call("chat.postMessage", json=body))[0]["ts"])

    async def upload(
        self, room: str, name: str, content: bytes, *, thread: str | None = None, tried_ms: int | None = None
    ) -> None:
        name = one_line(name)
        if tried_ms is not None:
            earlier = await self._stored(room, await self._said(room, thread, tried_ms - CLOCK_SKEW_MS))
            if has_upload(earlier, name, len(content), thread):
                return
        slot = await self._web.post("files.getUploadURLExternal", filename=name, length=len(content))
        with reaching(NAME):
            async with self._http.post(slot["upload_url"], data=content, timeout=TRANSFER) as reply:
                if reply.status != 200:
                    raise http_error(NAME, reply.status, "an upload")
        files = json.dumps([{"id": slot["file_id"], "title": name}])
        await self._web.post("files.completeUploadExternal", files=files, channel_id=room, thread_ts=thread)

    async def download(self, file: File, *, max_bytes: int) -> bytes:
        content, media_type = await fetch_file(
            self._http, file.url, origin=self._files, credentials=self._credentials, max_bytes=max_bytes
        )
        if media_type == "text/html" and (file.media_type, file.size) != (media_type, len(content)):
            sentence = f"{NAME} sent its sign-in page for the file. Check the token and the scope files:read."
            raise Refused(sentence, "sign_in_page")
        return content

    async def react(self, room: str, message: str, emoji: Emoji, *, on: bool = True) -> None:
        try:
            method = "reactions.add" if on else "reactions.remove"
            await self._web.post(method, channel=room, timestamp=message, name=emoji)
        except Refused as error:
            if error.code not in ("already_reacted", "no_reaction"):
                raise

    def typing(self, room: str, *, thread: str | None = None, on: bool = True) -> None:
        """Slack has no typing sign for bots."""

    async def set_topic(self, room: str, topic: str) -> None:
        # An entity that the cut has broken would show as it is.
        topic = re.sub(r"&\w*$", "", escape(one_line(topic))[:TOPIC_CHARS])
        if decode(topic) != decode((await self.room(room)).topic):
            await self._web.post("conversations.setTopic", channel=room, topic=topic)
