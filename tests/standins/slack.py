"""A stand-in for Slack: Socket Mode and the Web API over one store. Each bot is an app of its own."""

import json
import math
import random
import re
from decimal import Decimal
from html import escape
from urllib.parse import quote

from aiohttp import web

from tests.standins.rocketchat_and_slack import Answer, Attachment, ChatServer, served

TYPES = {"public": "channel", "private": "group", "direct": "im", "group": "mpim"}
LISTED_AS = {"public": "public_channel", "private": "private_channel", "direct": "im", "group": "mpim"}
SCOPED_AS = {"public": "channels", "private": "groups", "direct": "im", "group": "mpim"}
SYSTEM = {"joined": "channel_join", "topic": "channel_topic"}
SCOPES = {
    *(f"{kind}:{right}" for kind in SCOPED_AS.values() for right in ("history", "read", "write.topic")),
    *("chat:write", "files:read", "files:write", "im:write", "reactions:write"),
    *("users:read", "users:read.email"),
}
PING = re.compile(r"<!(?:channel|here|everyone|subteam\^\w+)[|>]")


def failure(code, **more):
    return Answer(web.json_response({"ok": False, "error": code} | more))


def stamp(ms):
    return f"{ms // 1000}.{ms % 1000:03}100"


def is_on(value):
    return value in (True, "1", "true")


class SlackServer(ChatServer):
    name = "slack"
    gateway_status = 503
    actions = {  # noqa: RUF012
        "chat.postMessage": "post",
        "files.completeUploadExternal": "upload",
        "conversations.history": "history",
        "conversations.replies": "history",
        "reactions.add": "react",
        "reactions.remove": "react",
        "files-pri": "download",
    }

    def __init__(self):
        super().__init__()
        self.scopes = set(SCOPES)
        self.page_size = 999
        """Lower it for short pages: 15 is what apps outside the Marketplace get."""
        self.redeliver_s = 3
        self.redelivers = True
        """Turn it off for an outage that outlasts Slack's retries."""
        self.acks = []
        self._unacked, self._tickets, self._slots = set(), {}, {}
        self._random = random.Random(0)

    def account(self, bot=None):
        user = self.users[bot or self.bot]
        return {"url": self.url, "bot_token": user.token, "app_token": user.app_token}

    def mention(self, user=None):
        return f"<@{user or self.bot}>"

    @served
    def press(self, message, user, label):
        post = self.posts[message]
        container = {"type": "message", "message_ts": post.id, "channel_id": post.room}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": self.users[user].username},
            "channel": {"id": post.room},
            "container": container | ({"thread_ts": post.thread} if post.thread else {}),
            "message": self._wire(post),
            "actions": [{"type": "button", "value": post.buttons[label], "action_ts": stamp(self._tick())}],
        }
        # A press is never sent again.
        self._deliver(post.author, {"type": "interactive", "payload": payload}, retries=0)

    @served
    def ask_to_reconnect(self, reason="warning"):
        self.send_raw({"type": "disconnect", "reason": reason})

    def _routes(self):
        return [
            web.get("/link", self._websocket),
            web.get("/files-pri/{file}/download/{name}", self._download),
            web.post("/upload/{file}", self._receive_upload),
            web.route("*", "/api/{method}", self._api),
        ]

    # Messages

    def _message_id(self, at_ms):
        return stamp(at_ms)

    def _typed(self, text):
        """A client escapes all but the tokens that it made."""
        parts = re.split(r"(<(?:[@#!]|https?:|mailto:)[^<>]*>)", text)
        return "".join(part if index % 2 else escape(part, quote=False) for index, part in enumerate(parts))

    def _quoting(self, text, quoted):
        """Slack does not document these keys. They are as other bots report them."""
        return text, {"is_share": True, "is_msg_unfurl": True, "channel_id": quoted.room, "ts": quoted.id}

    def _wire(self, post, with_metadata=False):
        wire = {"type": "message", "ts": post.id, "user": post.author, "text": post.text}
        if post.webhook:
            del wire["user"]
            wire |= {"subtype": "bot_message", "bot_id": "BWEBHOOK"}
        elif post.system:
            wire["subtype"] = SYSTEM[post.system]
        elif self.users[post.author].is_bot:
            wire["bot_id"] = f"B{post.author}"
        if post.thread:
            wire["thread_ts"] = post.thread
        if replies := self._replies.get(post.id):
            wire |= {"thread_ts": post.id, "reply_count": len(replies), "latest_reply": replies[-1].id}
        if post.edited_by:
            wire["edited"] = {"user": post.edited_by, "ts": stamp(post.edited_ms)}
        if post.files:
            wire |= {"subtype": "file_share", "files": [self._wire_file(file) for file in post.files]}
        if attachments := post.extra.get("attachments"):
            wire["attachments"] = attachments
        if metadata := post.extra.get("metadata"):
            wire["metadata"] = metadata if with_metadata else {"event_type": metadata["event_type"]}
        return wire

    def _wire_file(self, file):
        url = f"{self.url}/files-pri/{file.id}/download/{quote(file.name, safe='')}"
        wire = {"id": file.id, "name": file.name, "mimetype": file.media_type, "size": len(file.content)}
        clip = {"subtype": "slack_audio"} if file.name.startswith("audio_message") else {}
        return wire | clip | {"url_private": url, "url_private_download": url}

    def _emit(self, post, change):
        if change == "reaction":
            return
        room, wire = self.rooms[post.room], self._wire(post)
        event = wire
        if change != "new":
            event = {"type": "message", "subtype": "message_changed", "ts": stamp(post.changed_ms)}
            event |= {"hidden": True, "message": wire, "previous_message": wire}
        for bot in (member for member in room.members if self.users[member].is_bot):
            events = [event | {"channel": room.id, "channel_type": TYPES[room.kind]}]
            if change != "reply" and self.mention(bot) in post.text and room.kind != "direct":
                events.insert(self._random.randrange(2), wire | {"type": "app_mention", "channel": room.id})
            for each in events:
                payload = {"type": "event_callback", "event_id": self._new_id("Ev"), "event": each}
                self._deliver(bot, {"type": "events_api", "payload": payload}, retries=3)

    # Socket Mode

    def _deliver(self, bot, envelope, retries, attempt=0):
        """To one of the app's sockets only."""
        envelope_id = self._new_id("E")
        self._unacked.add(envelope_id)
        if peers := [peer for peer in self._peers if peer.listening and peer.user.id == bot]:
            retry = {"retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
            self._random.choice(peers).send(envelope | retry | {"envelope_id": envelope_id})

        def again():
            if envelope_id in self._unacked and self.redelivers:
                self._deliver(bot, envelope, retries, attempt + 1)

        if attempt < retries and self.redelivers:
            self._loop.call_later(self.redeliver_s, again)

    async def _websocket(self, request):
        if (user := self._tickets.pop(request.query.get("ticket"), None)) is None:
            return web.Response(status=400)

        async def greet(peer):
            peer.user = user
            others = sum(other.listening and other.user is user for other in self._peers)
            peer.listening = others < 10
            peer.send(
                {"type": "hello", "num_connections": others + 1}
                if peer.listening
                else {"type": "disconnect", "reason": "too_many_websockets"}
            )

        return await self._serve_socket(request, greet)

    def _on_frame(self, peer, data):
        self.acks.append(envelope_id := json.loads(data)["envelope_id"])
        self._unacked.discard(envelope_id)

    # The Web API

    def _rate_limited(self, after_s):
        headers = {"Retry-After": str(math.ceil(after_s))}
        return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)

    def _caller(self, request, *, app=False):
        if not (token := request.headers.get("Authorization", "").removeprefix("Bearer ")):
            raise failure("not_authed")
        user = next((user for user in self.users.values() if token in (user.token, user.app_token)), None)
        if user is None:
            raise failure("invalid_auth")
        if user.revoked:
            raise failure("token_revoked")
        if app != (token == user.app_token):
            raise failure("not_allowed_token_type")
        return user

    async def _api(self, request):
        method = request.match_info["method"]

        async def handle():
            if (handler := getattr(self, f"_api_{method.replace('.', '_')}", None)) is None:
                raise failure("unknown_method")
            user = self._caller(request, app=method == "apps.connections.open")
            body = await request.read()
            sent = (
                json.loads(body)
                if body and request.content_type == "application/json"
                else await request.post()
            )
            reply = {"ok": True} | handler(user, {**request.query, **sent})
            return web.json_response(reply, headers={"X-OAuth-Scopes": ",".join(sorted(self.scopes))})

        return await self._answer(request, method, handle)

    def _need(self, scope):
        if scope not in self.scopes:
            raise failure("missing_scope", needed=scope)

    def _room(self, user, room, right=None, *, member=True):
        room = self.rooms.get(room)
        if room is None or (user.id not in room.members and room.kind != "public"):
            raise failure("channel_not_found")
        if right:
            self._need(f"{SCOPED_AS[room.kind]}:{right}")
        if member and user.id not in room.members:
            raise failure("not_in_channel")
        return room

    def _writable(self, user, room):
        if (room := self._room(user, room)).archived:
            raise failure("is_archived")
        return room

    def _page(self, key, items, arguments, wire):
        if not re.fullmatch(r"(at\d+)?", cursor := arguments.get("cursor", "")):
            raise failure("invalid_cursor")
        start = int(cursor[2:] or 0)
        end = start + min(int(arguments.get("limit", 100)), self.page_size)
        more = end < len(items)
        page = [wire(item) for item in items[start:end]]
        return {key: page, "has_more": more, "response_metadata": {"next_cursor": f"at{end}" if more else ""}}

    def _messages(self, posts, arguments):
        oldest, latest = Decimal(arguments.get("oldest", 0)), Decimal(arguments.get("latest", "Infinity"))
        ends = (oldest, latest) if is_on(arguments.get("inclusive")) else ()
        within = [post for post in posts if oldest < Decimal(post.id) < latest or Decimal(post.id) in ends]
        with_metadata = is_on(arguments.get("include_all_metadata"))
        return self._page("messages", within, arguments, lambda post: self._wire(post, with_metadata))

    def _wire_room(self, room):
        wire = {"id": room.id, "is_im": room.kind == "direct"}
        if room.kind == "direct":
            return wire
        wire |= {"name": room.name or f"mpdm-{room.id.lower()}", "topic": {"value": room.topic}}
        return wire | {"is_mpim": room.kind == "group", "is_private": room.kind != "public"}

    def _wire_user(self, user):
        return {"id": user.id, "name": user.username, "real_name": user.name, "is_bot": user.is_bot}

    def _api_apps_connections_open(self, user, arguments):
        self._tickets[ticket := self._new_id("T")] = user
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}

    def _api_auth_test(self, user, arguments):
        team = {"url": "https://acme.slack.example/", "team_id": "T1"}
        return team | {"user": user.username, "user_id": user.id, "bot_id": f"B{user.id}"}

    def _api_chat_postMessage(self, user, sent):
        self._need("chat:write")
        room, blocks = self._writable(user, sent.get("channel")), sent.get("blocks", [])
        if "markdown_text" in sent and ("text" in sent or blocks):
            raise failure("markdown_text_conflict")
        if not (text := sent.get("text") or sent.get("markdown_text", "")) and not blocks:
            raise failure("no_text")
        sections = [block["text"] for block in blocks if block["type"] == "section"]
        if len(blocks) > 50 or any(len(section["text"]) > 3000 for section in sections):
            raise failure("invalid_blocks")
        parsed = [section["text"] for section in sections if not section.get("verbatim")]
        parsed += [text] if sent.get("link_names") or sent.get("parse") == "full" else []
        if any(map(PING.search, [text, *(section["text"] for section in sections)])) or any(
            re.search(r"@(here|channel|everyone)\b", each) for each in parsed
        ):
            self.pings.append(text)
        if sent.get("unfurl_links") is not False:
            linked = (self.posts.get(".".join(ts)) for ts in re.findall(r"/archives/\w+/p(\d+)(\d{6})", text))
            self.leaks += [post.text for post in linked if post]
        metadata = sent.get("metadata", {})
        fields = {
            "thread": sent.get("thread_ts"),
            "buttons": {b["text"]["text"]: b["value"] for block in blocks for b in block.get("elements", ())},
            "extra": {"metadata": metadata}
            if re.fullmatch(r"[\w-]+", metadata.get("event_type", ""))
            else {},
        }
        for start in range(0, min(len(text), 40_000) or 1, 4000):
            post = self._add(room.id, user.id, text[start : start + 4000], **fields)
        return {"channel": room.id, "ts": post.id, "message": self._wire(post)}

    def _api_conversations_history(self, user, arguments):
        room = self._room(user, arguments["channel"], "history")
        posts = [post for post in reversed(self.posts.values()) if post.room == room.id and not post.thread]
        return self._messages(posts, arguments)

    def _api_conversations_replies(self, user, arguments):
        room, parent = self._room(user, arguments["channel"], "history"), self.posts.get(arguments["ts"])
        if parent is None or parent.room != room.id:
            raise failure("thread_not_found")
        page = self._messages(self._replies.get(parent.id, []), arguments)
        page["messages"].insert(0, self._wire(parent, is_on(arguments.get("include_all_metadata"))))
        return page

    def _api_conversations_info(self, user, arguments):
        return {"channel": self._wire_room(self._room(user, arguments["channel"], "read", member=False))}

    def _api_conversations_open(self, user, arguments):
        self._need("im:write")
        if arguments["users"] not in self.users:
            raise failure("user_not_found")
        return {"channel": {"id": self.dm(arguments["users"], bot=user.id)}}

    def _api_conversations_setTopic(self, user, arguments):
        room = self._room(user, arguments["channel"], "write.topic")
        if len(topic := arguments["topic"]) > 250:
            raise failure("too_long")
        room.topic = topic
        self.pings += PING.findall(topic)
        self._add(room.id, user.id, topic, system="topic")
        return {"channel": self._wire_room(room)}

    def _api_users_conversations(self, user, arguments):
        kinds = [
            kind
            for kind in LISTED_AS
            if LISTED_AS[kind] in arguments.get("types", "public_channel").split(",")
        ]
        for kind in kinds:
            self._need(f"{SCOPED_AS[kind]}:read")
        rooms = [room for room in self.rooms.values() if user.id in room.members and room.kind in kinds]
        rooms = [room for room in rooms if not (room.archived and is_on(arguments.get("exclude_archived")))]
        return self._page("channels", rooms, arguments, self._wire_room)

    def _api_users_list(self, user, arguments):
        self._need("users:read")
        return self._page("members", list(self.users.values()), arguments, self._wire_user)

    def _api_users_info(self, user, arguments):
        self._need("users:read")
        if arguments["user"] not in self.users:
            raise failure("user_not_found")
        return {"user": self._wire_user(self.users[arguments["user"]])}

    def _api_users_lookupByEmail(self, user, arguments):
        self._need("users:read.email")
        for each in self.users.values():
            if arguments["email"] == f"{each.username}@example.com":
                return {"user": self._wire_user(each)}
        raise failure("users_not_found")

    def _set_reaction(self, user, arguments, on):
        self._need("reactions:write")
        room, post = self._room(user, arguments["channel"]), self.posts.get(arguments["timestamp"])
        if post is None or post.room != room.id:
            raise failure("message_not_found")
        if not re.fullmatch(r"[a-z0-9_+-]+", emoji := arguments["name"]):
            raise failure("invalid_name")
        if on == (user.id in post.reactions.get(emoji, ())):
            raise failure("already_reacted" if on else "no_reaction")
        self.react(post.id, user.id, emoji, on=on)
        return {}

    def _api_reactions_add(self, user, arguments):
        return self._set_reaction(user, arguments, on=True)

    def _api_reactions_remove(self, user, arguments):
        return self._set_reaction(user, arguments, on=False)

    # Files

    def _api_files_getUploadURLExternal(self, user, arguments):
        self._need("files:write")
        self._slots[slot := self._new_id("F")] = Attachment(arguments["filename"], None)
        return {"upload_url": f"{self.url}/upload/{slot}", "file_id": slot}

    async def _receive_upload(self, request):
        self._slots[request.match_info["file"]].content = await request.read()
        return web.Response(text="OK")

    def _api_files_completeUploadExternal(self, user, arguments):
        room = self._writable(user, arguments["channel_id"])
        slots = [self._slots.pop(each["id"], None) for each in json.loads(arguments["files"])]
        if any(slot is None or slot.content is None for slot in slots):
            raise failure("file_not_found")
        files = [self._keep(slot, room.id) for slot in slots]
        comment = arguments.get("initial_comment", "")
        self._add(room.id, user.id, comment, thread=arguments.get("thread_ts"), files=files)
        return {"files": [{"id": file.id, "title": file.name} for file in files]}

    async def _download(self, request):
        async def handle():
            if (file := self.files.get(request.match_info["file"])) is None:
                return web.Response(status=404)
            try:
                self._need("files:read")
                self._room(self._caller(request), file.room)
            except Answer:
                return web.Response(text="<html><h1>Sign in to Slack</h1></html>", content_type="text/html")
            return self._send_file(file)

        return await self._answer(request, "files-pri", handle)
