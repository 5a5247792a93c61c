"""A stand-in for a Rocket.Chat server: DDP and REST over one store."""

import asyncio
import json
import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs, quote

from aiohttp import web

from tests.standins.rocketchat_and_slack import Answer, Attachment, ChatServer, served

TYPES = {"public": "c", "private": "p", "direct": "d", "group": "d"}
SYSTEM = {"joined": "uj", "topic": "room_changed_topic", "encrypted": "e2e"}
MENTION = re.compile(r"(?<![A-Za-z0-9])@([A-Za-z0-9_.-]*[A-Za-z0-9])")


def plain(error=None, status=400):
    return Answer(web.json_response({"success": False} | ({"error": error} if error else {}), status=status))


def coded(code, **more):
    body = {"success": False, "error": f"Refused [{code}]", "errorType": code} | more
    return Answer(web.json_response(body, status=400))


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def ejson(ms):
    return {"$date": ms}


def only(arguments, *known):
    if arguments.keys() - set(known):
        raise coded("invalid-params")


class RocketChatServer(ChatServer):
    name = "rocketchat"
    gateway_status = 502
    actions = {  # noqa: RUF012
        "chat.sendMessage": "post",
        "rooms.mediaConfirm": "upload",
        "rooms.upload": "upload",
        "chat.syncMessages": "history",
        "chat.getThreadMessages": "history",
        "chat.react": "react",
        "file-upload": "download",
    }

    def __init__(self):
        super().__init__()
        self.settings = {"Message_MaxAllowedSize": 5000, "UI_Use_Real_Name": False, "Threads_enabled": True}
        self.roles = ["bot"]
        """Every bot's. Without "bot" calls are limited, and with "user" it may ping a whole room."""
        self.calls_a_minute = 10
        self.old_version = False
        """Before 6.10: `rooms.upload`, no settings by name, and an error for a DM with nobody."""
        self.wants_totp = False
        self.ping_s = 15
        self.updated_first = True
        self.max_file_bytes = 100 * 1024 * 1024
        self.typing = {}
        """Whether a bot is typing, by room and thread."""
        self._windows, self._held = {}, None

    def account(self, bot=None):
        user = self.users[bot or self.bot]
        return {"url": self.url, "user_id": user.id, "token": user.token}

    def mention(self, user=None):
        return f"@{self.users[user or self.bot].username}"

    @served
    def say_encrypted(self, room, user):
        self.rooms[room].encrypted = True
        return self._add(room, user, "c2VjcmV0", system="encrypted").id

    @served
    def preview_link(self, message):
        self.posts[message].extra["urls"] = [{"url": "https://example.com", "meta": {"pageTitle": "Example"}}]
        self._touch(self.posts[message], "preview")

    @served
    def hold_frames(self):
        self._held = []

    @served
    def release_frames_reversed(self):
        held, self._held = self._held, None
        for peer, frame in reversed(held):
            peer.send(frame)

    def _routes(self):
        return [
            web.get("/websocket", self._websocket),
            web.get("/file-upload/{file}/{name}", self._download),
            web.route("*", "/api/v1/{path:.+}", self._rest),
        ]

    # Messages

    def _message_id(self, at_ms):
        return self._new_id("M")

    def _named(self, username):
        return next((user for user in self.users.values() if user.username == username), None)

    def _brief(self, user):
        return {"_id": user, "username": self.users[user].username, "name": self.users[user].name}

    def _can_access(self, user, room):
        return user.id in room.members or room.kind == "public"

    def _mentions(self, text):
        return [
            {"_id": name, "username": name} if user is None else self._brief(user.id) | {"type": "user"}
            for name in dict.fromkeys(MENTION.findall(text))
            if (user := self._named(name)) or name in ("all", "here")
        ]

    def _wire(self, post, date):
        wire = {"_id": post.id, "rid": post.room, "msg": post.text, "u": self._brief(post.author)}
        wire |= {"ts": date(post.at_ms), "_updatedAt": date(post.changed_ms)}
        if post.system:
            return wire | {"t": SYSTEM[post.system]}
        wire |= {"mentions": self._mentions(post.text), "urls": [], "channels": []}
        if post.thread:
            wire["tmid"] = post.thread
        if post.webhook:
            wire["bot"] = {"i": "integration"}
        if replies := self._replies.get(post.id):
            wire |= {"tcount": len(replies), "tlm": date(replies[-1].at_ms), "replies": [post.author]}
        if post.edited_by:
            wire |= {"editedAt": date(post.edited_ms), "editedBy": self._brief(post.edited_by)}
        if post.reactions:
            wire["reactions"] = {
                f":{emoji}:": {"usernames": [self.users[user].username for user in people]}
                for emoji, people in post.reactions.items()
            }
        return wire | self._wire_files(post.files) | post.extra

    def _wire_files(self, kept):
        files, attachments = [], []
        for file in kept:
            files.append(
                {"_id": file.id, "name": file.name, "type": file.media_type, "size": len(file.content)}
            )
            link = f"/file-upload/{file.id}/{quote(file.name)}"
            attachments.append({"type": "file", "title": file.name, "title_link": link})
            if file.media_type.startswith("image/"):
                files.append(files[-1] | {"_id": "thumb", "name": f"thumb-{file.name}", "typeGroup": "thumb"})
        return {"file": files[0], "files": files, "attachments": attachments} if files else {}

    def _emit(self, post, change):
        room, wire = self.rooms[post.room], self._wire(post, ejson)
        for peer in self._peers:
            if peer.listening and self._can_access(peer.user, room):
                about = {"roomParticipant": peer.user.id in room.members, "roomType": TYPES[room.kind]}
                about |= {"roomName": room.name} if room.name else {}
                fields = {"eventName": "__my_messages__", "args": [wire, about]}
                frame = {"msg": "changed", "collection": "stream-room-messages", "id": "id", "fields": fields}
                if self._held is None:
                    peer.send(frame)
                else:
                    self._held.append((peer, frame))

    def _quoting(self, text, quoted):
        link = f"{self.url}/channel/{self.rooms[quoted.room].name}?msg={quoted.id}"
        return f"[ ]({link}) {text}", {"message_link": link}

    def _quotes(self, user, text):
        """Only the sender's access is checked."""
        quotes = []
        for link in re.findall(r"https?://[^\s)>|]+", text):
            query = parse_qs(link.partition("?")[2].partition("#")[0])
            quoted = self.posts.get(query.get("msg", [""])[0])
            if self.url in link and quoted and self._can_access(user, self.rooms[quoted.room]):
                self.leaks.append(quoted.text)
                quotes.append({"message_link": link, "text": quoted.text})
        return {"attachments": quotes} if quotes else {}

    def _send(self, user, room, text, *, thread=None, own_id=None, files=()):
        if len(text.encode("utf-16-le", "surrogatepass")) // 2 > self.settings["Message_MaxAllowedSize"]:
            raise coded("error-message-size-exceeded")
        if thread and not self.settings["Threads_enabled"]:
            raise coded("error-not-allowed")
        if parent := self.posts.get(thread):
            thread, room = parent.thread or parent.id, parent.room
        if room not in self.rooms:
            raise plain("error-invalid-room")
        if not self._can_access(user, self.rooms[room]):
            raise plain("error-not-allowed")
        if self.rooms[room].archived:
            raise plain("room_is_archived")
        if self.rooms[room].encrypted:
            raise coded("error-not-allowed")
        if not text.strip() and not files:
            raise coded("error-invalid-message")
        if own_id in self.posts:
            raise plain("Cannot read properties of undefined (reading 'rid')")
        if {"all", "here"} & set(MENTION.findall(text)):
            if "user" not in self.roles:
                raise coded("error-action-not-allowed")
            self.pings.append(text)
        extra = self._quotes(user, text)
        post = self._add(room, user.id, text, own_id=own_id, thread=thread, files=list(files), extra=extra)
        return {"message": self._wire(post, iso)}

    # DDP

    async def _websocket(self, request):
        return await self._answer(request, "websocket", lambda: self._serve_socket(request, self._heartbeat))

    async def _heartbeat(self, peer):
        peer.send({"server_id": "0"})
        while True:
            await asyncio.sleep(self.ping_s)
            idle_s = time.monotonic() - peer.heard_at
            if idle_s >= 2 * self.ping_s and not peer.stalled:
                peer.close(4000)
            elif idle_s >= self.ping_s:
                peer.send({"msg": "ping"})

    def _on_frame(self, peer, data):
        try:
            frame = json.loads(data)
        except ValueError:
            return peer.close(1007)
        match frame, hasattr(peer, "session"):
            case {"msg": "connect", "version": "1"}, False:
                peer.session = self._new_id("S")
                peer.send({"msg": "connected", "session": peer.session})
            case {"msg": "connect"}, False:
                peer.send({"msg": "failed", "version": "1"})
                peer.close()
            case {"msg": "ping"}, True:
                peer.send(frame | {"msg": "pong"})
            case {"msg": "pong"}, True:
                self.calls["pong"] += 1
            case {"msg": "sub", "id": str(sub), "name": "stream-room-messages"}, True:
                peer.listening = peer.user is not None and frame["params"][0] == "__my_messages__"
                peer.send({"msg": "ready", "subs": [sub]})
            case {"msg": "method", "id": str(call), "method": method, "params": params}, True:
                answers = [{"msg": "result", "id": call} | self._method(peer, method, params)]
                answers.insert(0 if self.updated_first else 1, {"msg": "updated", "methods": [call]})
                for answer in answers:
                    peer.send(answer)
            case _:
                peer.send({"msg": "error", "reason": "Bad request", "offendingMessage": frame})
        return None

    def _method(self, peer, method, params):
        match method, params:
            case "login", [{"resume": token}]:
                peer.user = next((u for u in self.users.values() if u.token == token and not u.revoked), None)
                if peer.user is None:
                    return {"error": {"error": 403, "reason": "Logged out", "message": "Logged out [403]"}}
                return {"result": {"id": peer.user.id, "token": token, "type": "resume"}}
            case "stream-notify-room", [event, shown, activities, where] if peer.user:
                room, _, kind = event.partition("/")
                expected = peer.user.name if self.settings["UI_Use_Real_Name"] else peer.user.username
                if kind == "user-activity" and shown == expected:
                    self.typing[room, where.get("tmid")] = "user-typing" in activities
                return {}
        return {"error": {"error": 404, "reason": "Method not found"}}

    # REST

    def _caller(self, request):
        user = self.users.get(request.headers.get("X-User-Id"))
        return (
            user if user and not user.revoked and request.headers.get("X-Auth-Token") == user.token else None
        )

    def _rate_limited(self, after_s):
        body = {"success": False, "error": "Error, too many requests. [error-too-many-requests]"}
        headers = {"X-RateLimit-Limit": str(self.calls_a_minute), "X-RateLimit-Remaining": "0"}
        headers["X-RateLimit-Reset"] = str(self.now_ms() + int(after_s * 1000))
        return web.json_response(body, status=429, headers=headers)

    def _count(self, route):
        ends_ms, used = self._windows.get(route, (0, 0))
        if ends_ms <= self.now_ms():
            ends_ms, used = self.now_ms() + 60_000, 0
        if used >= self.calls_a_minute:
            raise Answer(self._rate_limited((ends_ms - self.now_ms()) / 1000))
        self._windows[route] = ends_ms, used + 1
        return {
            "X-RateLimit-Limit": str(self.calls_a_minute),
            "X-RateLimit-Remaining": str(self.calls_a_minute - used - 1),
            "X-RateLimit-Reset": str(ends_ms),
        }

    async def _rest(self, request):
        route, *path = request.match_info["path"].split("/")
        return await self._answer(request, route, lambda: self._dispatch(request, route, path))

    async def _dispatch(self, request, route, path):
        handler = getattr(self, f"_{request.method}_{route.replace('.', '_')}", None)
        gone = ("rooms.media", "rooms.mediaConfirm") if self.old_version else ("rooms.upload",)
        if handler is None or route in gone:
            return web.Response(status=404, text="404 Not Found")
        if (user := self._caller(request)) is None:
            return web.json_response(
                {"status": "error", "message": "You must be logged in to do this."}, status=401
            )
        headers = {} if "bot" in self.roles else self._count(route)
        if self.wants_totp:
            raise coded("totp-required", details={"method": "password", "availableMethods": []})
        if request.method == "GET":
            arguments = dict(request.query)
        else:
            arguments = (
                await request.json() if request.content_type == "application/json" else await request.post()
            )
        return web.json_response(handler(user, arguments, *path) | {"success": True}, headers=headers)

    def _readable(self, user, room):
        if room not in self.rooms or not self._can_access(user, self.rooms[room]):
            raise coded("error-not-allowed")
        return self.rooms[room]

    def _GET_me(self, user, query):
        return self._brief(user.id) | {"roles": self.roles}

    def _GET_settings_public(self, user, query):
        wanted = [] if self.old_version else query.get("_id", "").split(",")
        known = {"Site_Url": self.url} | self.settings
        settings = [{"_id": key, "value": value} for key, value in known.items() if key in wanted]
        return {"settings": settings, "count": len(settings), "offset": 0, "total": len(settings)}

    def _POST_chat_sendMessage(self, user, body):
        only(body, "message", "previewUrls")
        sent = body["message"]
        return self._send(
            user, sent["rid"], sent.get("msg", ""), thread=sent.get("tmid"), own_id=sent.get("_id")
        )

    def _GET_chat_getMessage(self, user, query):
        only(query, "msgId")
        if (post := self.posts.get(query["msgId"])) is None:
            raise plain()
        self._readable(user, post.room)
        return {"message": self._wire(post, iso)}

    def _POST_chat_update(self, user, body):
        only(body, "roomId", "msgId", "text", "previewUrls")
        post = self.posts.get(body["msgId"])
        if post is None or post.room != body["roomId"]:
            raise plain("No message found with that id.")
        if post.author != user.id:
            raise coded("error-action-not-allowed")
        if body["text"] != post.text:
            post.extra |= self._quotes(user, body["text"])
            self.edit(post.id, body["text"])
        return {"message": self._wire(post, iso)}

    def _POST_chat_react(self, user, body):
        only(body, "messageId", "emoji", "shouldReact")
        if (post := self.posts.get(body["messageId"])) is None:
            raise coded("error-message-not-found")
        if not re.fullmatch(r"[a-z0-9_+-]+", emoji := body["emoji"].strip(":")):
            raise coded("error-not-allowed")
        reacted = user.id in post.reactions.get(emoji, ())
        if body.get("shouldReact", not reacted) != reacted:
            self.react(post.id, user.id, emoji, on=not reacted)
        return {}

    def _GET_chat_getThreadMessages(self, user, query):
        only(query, "tmid", "count", "offset", "sort")
        if (root := self.posts.get(query["tmid"])) is None:
            raise coded("error-invalid-message")
        self._readable(user, root.room)
        replies = self._replies.get(root.id, [])[:: json.loads(query.get("sort", '{"ts":1}'))["ts"]]
        offset = int(query.get("offset", 0))
        page = [self._wire(post, iso) for post in replies[offset:][: min(int(query.get("count", 50)), 100)]]
        return {"messages": page, "count": len(page), "offset": offset, "total": len(replies)}

    def _GET_chat_syncMessages(self, user, query):
        only(query, "roomId", "lastUpdate", "count")
        room = self._readable(user, query["roomId"])
        since_ms = round(datetime.fromisoformat(query["lastUpdate"]).timestamp() * 1000)
        changed = [
            post for post in self.posts.values() if post.room == room.id and post.changed_ms > since_ms
        ]
        return {"result": {"updated": [self._wire(post, iso) for post in reversed(changed)], "deleted": []}}

    def _GET_subscriptions_get(self, user, query):
        update = [
            {
                "_id": f"S{room.id}",
                "rid": room.id,
                "t": TYPES[room.kind],
                "name": room.name or self._others(room, user),
            }
            for room in self.rooms.values()
            if user.id in room.members
        ]
        return {"update": update, "remove": []}

    def _others(self, room, user):
        return ", ".join(sorted(self.users[member].username for member in room.members - {user.id}))

    def _GET_rooms_info(self, user, query):
        if (room := self.rooms.get(query.get("roomId"))) is None:
            raise coded("error-room-not-found")
        if not self._can_access(user, room):
            raise coded("Not Allowed", error="not-allowed")
        info = {"_id": room.id, "t": TYPES[room.kind], "usersCount": len(room.members)}
        info |= {"topic": room.topic, "encrypted": room.encrypted}
        if room.name:
            return {"room": info | {"name": room.name}}
        members = sorted(room.members)
        return {
            "room": info | {"uids": members, "usernames": [self.users[each].username for each in members]}
        }

    def _GET_users_info(self, user, query):
        if (found := self.users.get(query.get("userId")) or self._named(query.get("username"))) is None:
            raise plain("User not found.")
        return {"user": self._brief(found.id) | {"type": "user", "active": True}}

    def _POST_im_create(self, user, body):
        only(body, "username")
        other = self._named(body["username"])
        if other is None and self.old_version:
            raise coded("error-invalid-user")
        room = self.rooms[self.dm((other or user).id, bot=user.id)]
        usernames = sorted(self.users[member].username for member in room.members)
        return {"room": {"_id": room.id, "rid": room.id, "t": "d", "usernames": usernames}}

    def _set_topic(self, user, body, letter):
        room = self.rooms.get(body["roomId"])
        if room is None or TYPES[room.kind] != letter:
            raise coded("error-room-not-found")
        if letter == "c" and room.topic == body["topic"]:
            raise plain("The channel topic is the same as what it would be changed to.")
        if user.id not in room.moderators:
            raise coded("error-action-not-allowed")
        room.topic = body["topic"]
        self._add(room.id, user.id, room.topic, system="topic")
        return {"topic": room.topic}

    def _POST_channels_setTopic(self, user, body):
        return self._set_topic(user, body, "c")

    def _POST_groups_setTopic(self, user, body):
        return self._set_topic(user, body, "p")

    def _POST_im_setTopic(self, user, body):
        return self._set_topic(user, body, "d")

    def _POST_rooms_media(self, user, form, room):
        if room not in self.rooms or not self._can_access(user, self.rooms[room]):
            raise plain("unauthorized", 403)
        part = form["file"]
        with part.file:
            content = part.file.read()
        if len(content) > self.max_file_bytes:
            raise coded("error-file-too-large")
        if part.content_type == "image/svg+xml":
            raise coded("error-invalid-file-type")
        file = self._keep(Attachment(part.filename, content, part.content_type), room)
        return {"file": {"_id": file.id, "url": f"/file-upload/{file.id}/{quote(file.name)}"}}

    def _POST_rooms_mediaConfirm(self, user, body, room, file):
        only(body, "msg", "description", "tmid")
        if file not in self.files or self.files[file].room != room:
            raise coded("invalid-file")
        return self._send(user, room, body.get("msg", ""), thread=body.get("tmid"), files=[self.files[file]])

    def _POST_rooms_upload(self, user, form, room):
        file = self._POST_rooms_media(user, form, room)["file"]["_id"]
        return self._POST_rooms_mediaConfirm(user, {k: v for k, v in form.items() if k != "file"}, room, file)

    async def _download(self, request):
        async def handle():
            user, file = self._caller(request), self.files.get(request.match_info["file"])
            if file is None:
                return web.Response(status=404)
            if user is None or user.id not in self.rooms[file.room].members:
                return web.Response(status=403)
            return self._send_file(file)

        return await self._answer(request, "file-upload", handle)
