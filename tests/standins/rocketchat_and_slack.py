"""What the two chat stand-ins share: one store, one set of faults, and the calls that tests make.

A stand-in serves from a thread of its own, so tests may be sync or async, and the fleet another process.
"""

import asyncio
import functools
import json
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from email.utils import formatdate
from itertools import count

from aiohttp import WSMsgType, web


@dataclass
class User:
    id: str
    username: str
    name: str
    is_bot: bool = False
    revoked: bool = False

    @property
    def token(self):
        return f"xoxb-token-of-{self.id}"

    @property
    def app_token(self):
        return f"xapp-token-of-{self.id}"


@dataclass
class Room:
    id: str
    name: str
    kind: str
    members: set
    topic: str = ""
    archived: bool = False
    encrypted: bool = False
    moderators: set = field(default_factory=set)


@dataclass
class Attachment:
    name: str
    content: bytes
    media_type: str = "application/octet-stream"
    id: str = ""
    room: str = ""


@dataclass
class Post:
    id: str
    room: str
    author: str
    text: str
    at_ms: int
    changed_ms: int
    thread: str | None = None
    files: list = field(default_factory=list)
    reactions: dict = field(default_factory=dict)
    """The ids of those who reacted, by emoji."""
    buttons: dict = field(default_factory=dict)
    """Commands, by label."""
    edited_by: str | None = None
    edited_ms: int = 0
    system: str | None = None
    webhook: bool = False
    extra: dict = field(default_factory=dict)
    """Fields that only one platform has."""


@dataclass
class Fault:
    action: str
    how: str
    times: int
    after_s: float


class Answer(Exception):
    """Ends a request early."""

    def __init__(self, response):
        self.response = response


class Peer:
    """One websocket. Frames leave in order, and a sender never waits for the client."""

    def __init__(self, request, socket):
        self.request, self.socket = request, socket
        self.user = None
        self.listening = self.stalled = False
        self.heard_at = time.monotonic()
        self._outbox = asyncio.Queue()

    def send(self, frame):
        if not self.stalled:
            self._outbox.put_nowait(frame if isinstance(frame, str) else json.dumps(frame))

    def close(self, code=1000):
        self._outbox.put_nowait(code)

    async def write(self):
        while isinstance(frame := await self._outbox.get(), str):
            await self.socket.send_str(frame)
        await self.socket.close(code=frame)


def served(method):
    """Runs a test's call on the server's thread."""

    @functools.wraps(method)
    def call(self, *args, **kwargs):
        if threading.current_thread() is self._thread:
            return method(self, *args, **kwargs)

        async def run():
            return method(self, *args, **kwargs)

        return self._wait(run())

    return call


class ChatServer:
    """Rooms, users and messages are named by their ids. Use it in a `with` block."""

    name: str
    actions: dict
    """The platform's routes, by the names that `fail` takes."""

    def __init__(self):
        self.users, self.rooms, self.posts, self.files = {}, {}, {}, {}
        self.clock_offset_ms = 0
        self.accepts_sockets = True
        self.redirects_files = False
        self.calls = Counter()
        self.pings = []
        """Each message of a bot's that notified a whole room."""
        self.leaks = []
        """The text of each message that a bot's link made the server quote."""
        self.elsewhere_got = []
        """The headers of each request to `elsewhere`, a second origin that stands for object storage."""
        self._ids, self._last_ms = count(1), 0
        self._faults, self._peers, self._replies, self._runners = [], [], {}, []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.url = self._wait(self._serve(self._routes()))
        self.elsewhere = self._wait(self._serve([web.route("*", "/{file:.*}", self._serve_elsewhere)]))
        self.bot = self.add_bot("fleet")
        return self

    def __exit__(self, *_):
        self.drop_sockets()
        for runner in self._runners:
            self._wait(runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    # Who and where

    def account(self, bot=None):
        """The arguments that open this bot's adapter."""
        raise NotImplementedError

    def mention(self, user=None):
        """What a client sends for an @mention, by default of the bot."""
        raise NotImplementedError

    @served
    def add_user(self, username, name=None):
        user = User(self._new_id("U"), username, name or username.title())
        self.users[user.id] = user
        return user.id

    @served
    def add_bot(self, username):
        bot = self.add_user(username)
        self.users[bot].is_bot = True
        return bot

    @served
    def add_room(self, name, *members, private=False, joined=True):
        members = {*members, self.bot} if joined else {*members}
        room = Room(self._new_id("C"), name, "private" if private else "public", members)
        self.rooms[room.id] = room
        return room.id

    @served
    def dm(self, *people, bot=None):
        """The bot's direct room with one person or several."""
        members = {*people, bot or self.bot}
        for room in self.rooms.values():
            if room.kind in ("direct", "group") and room.members == members:
                return room.id
        kind, letter = ("direct", "D") if len(members) <= 2 else ("group", "G")
        room = Room(self._new_id(letter), "", kind, members)
        self.rooms[room.id] = room
        return room.id

    # What people do

    @served
    def say(self, room, user, text, *, thread=None, files=(), webhook=False):
        files = [self._keep(file, room) for file in files]
        return self._add(room, user, self._typed(text), thread=thread, files=files, webhook=webhook).id

    @served
    def quote(self, room, user, text, message, *, thread=None):
        """Quotes or forwards a message, with `text` as the comment."""
        quoted = self.posts[message]
        text, attachment = self._quoting(self._typed(text), quoted)
        attachment |= {"author_name": self.users[quoted.author].name, "text": quoted.text}
        return self._add(room, user, text, thread=thread, extra={"attachments": [attachment]}).id

    @served
    def edit(self, message, text, *, by=None):
        post = self.posts[message]
        post.text, post.edited_by, post.edited_ms = self._typed(text), by or post.author, self.now_ms()
        self._touch(post, "edit")

    @served
    def react(self, message, user, emoji, *, on=True):
        post = self.posts[message]
        people = post.reactions.pop(emoji, set())
        if people := (people | {user} if on else people - {user}):
            post.reactions[emoji] = people
        self._touch(post, "reaction")

    @served
    def join(self, room, user):
        self.rooms[room].members.add(user)
        self._add(room, user, self.users[user].username, system="joined")

    # What tests look at

    @served
    def posted(self, room=None, *, thread=None, by=None):
        """The bot's messages, oldest first."""
        return [
            post
            for post in self.posts.values()
            if post.author == (by or self.bot) and not post.system
            if room in (None, post.room) and thread in (None, post.thread)
        ]

    @served
    def listeners(self):
        return sum(peer.listening and not peer.stalled for peer in self._peers)

    @served
    def now_ms(self):
        return max(self._last_ms, int(time.time() * 1000) + self.clock_offset_ms)

    # Faults

    @served
    def fail(self, action, how, *, times=1, after_s=1):
        """Spoils the next calls of one kind: "post", "upload", "history", "react", "download" or "any".

        "lost" does the work and drops the connection, "dropped" drops it first, "429" asks for a
        pause of `after_s`, "5xx" is a proxy's HTML page, and "redirect" points to `elsewhere`.
        """
        assert action == "any" or action in self.actions.values()
        assert how in ("lost", "dropped", "429", "5xx", "redirect")
        self._faults.append(Fault(action, how, times, after_s))

    @served
    def heal(self):
        self._faults.clear()

    @served
    def drop_sockets(self):
        for peer in self._peers:
            peer.listening = False
            _cut(peer.request)

    @served
    def stall_sockets(self):
        """They stay open, and nothing more comes through."""
        for peer in self._peers:
            peer.stalled = True

    @served
    def revoke_token(self, bot=None):
        user = self.users[bot or self.bot]
        user.revoked = True
        for peer in self._peers:
            if peer.user is user:
                peer.close()

    @served
    def restore_token(self, bot=None):
        self.users[bot or self.bot].revoked = False

    @served
    def send_raw(self, frame):
        for peer in self._peers:
            peer.send(frame)

    # The store

    def _new_id(self, letter):
        return f"{letter}{next(self._ids):08}"

    def _tick(self):
        self._last_ms = max(self.now_ms(), self._last_ms + 1)
        return self._last_ms

    def _typed(self, text):
        return text

    def _keep(self, file, room):
        kept = Attachment(file.name, file.content, file.media_type, self._new_id("F"), room)
        self.files[kept.id] = kept
        return kept

    def _add(self, room, author, text, *, own_id=None, **fields):
        at_ms = self._tick()
        post = Post(own_id or self._message_id(at_ms), room, author, text, at_ms, at_ms, **fields)
        self.posts[post.id] = post
        self._emit(post, "new")
        if post.thread in self.posts:
            self._replies.setdefault(post.thread, []).append(post)
            self._touch(self.posts[post.thread], "reply")
        return post

    def _touch(self, post, change):
        post.changed_ms = self._tick()
        self._emit(post, change)

    # Serving

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _serve(self, routes):
        app = web.Application(client_max_size=200 * 1024 * 1024)
        app.add_routes(routes)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self._runners.append(runner)
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    async def _serve_elsewhere(self, request):
        self.elsewhere_got.append(dict(request.headers))
        file = self.files.get(request.match_info["file"])
        return web.Response(body=file.content) if file else web.Response(status=404)

    def _send_file(self, file):
        if self.redirects_files:
            return web.Response(status=302, headers={"Location": f"{self.elsewhere}/{file.id}?sig=a%2Fb"})
        return web.Response(body=file.content, content_type=file.media_type)

    async def _answer(self, request, route, handle):
        self.calls[route] += 1
        fault = self._take_fault(route)
        match fault and fault.how:
            case "dropped":
                return _cut(request)
            case "429":
                response = self._rate_limited(fault.after_s)
            case "5xx":
                response = web.Response(
                    status=self.gateway_status, text="<h1>Down</h1>", content_type="text/html"
                )
            case "redirect":
                response = web.Response(status=307, headers={"Location": self.elsewhere})
            case _:
                try:
                    response = await handle()
                except Answer as answer:
                    response = answer.response
        response.headers["Date"] = formatdate(self.now_ms() / 1000, usegmt=True)
        return _cut(request) if fault and fault.how == "lost" else response

    def _take_fault(self, route):
        for fault in self._faults:
            if fault.times and fault.action in ("any", self.actions.get(route)):
                fault.times -= 1
                return fault
        return None

    async def _serve_socket(self, request, greet):
        """`greet` runs for as long as the socket is open."""
        if not self.accepts_sockets:
            return web.Response(status=self.gateway_status)
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        peer = Peer(request, socket)
        self._peers.append(peer)
        tasks = [asyncio.create_task(peer.write()), asyncio.create_task(greet(peer))]
        try:
            async for frame in socket:
                peer.heard_at = time.monotonic()
                if frame.type is WSMsgType.PING and not peer.stalled:
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT and not peer.stalled:
                    self._on_frame(peer, frame.data)
        finally:
            self._peers.remove(peer)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return socket


def _cut(request):
    if request.transport:
        request.transport.abort()
    return web.Response()
