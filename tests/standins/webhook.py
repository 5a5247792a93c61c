"""Incoming webhooks as Slack and Rocket.Chat document them: a POST of JSON that holds `text`."""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from aiohttp.test_utils import TestServer

HANG, DISCONNECT = "hang", "disconnect"


@dataclass
class Post:
    headers: Any
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Webhooks:
    """For use in `async with`. Any name is a webhook."""

    def __init__(self):
        self.attempts = defaultdict(list)
        self.accepted = defaultdict(list)
        self.faults = defaultdict(list)
        """A webhook's next answers: a status, a status with headers, HANG or DISCONNECT."""
        self.release = asyncio.Event()
        """Lets the requests that hang go on."""

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/hooks/{name}", self._receive)
        self._server = TestServer(app)
        await self._server.start_server()
        return self

    async def __aexit__(self, *_):
        self.release.set()
        await self._server.close()

    def url(self, name):
        return str(self._server.make_url(f"/hooks/{name}"))

    def texts(self, name):
        return [post.json["text"] for post in self.accepted[name]]

    async def _receive(self, request):
        name, post = request.match_info["name"], Post(request.headers, await request.read())
        self.attempts[name].append(post)
        fault = self.faults[name].pop(0) if self.faults[name] else None
        if fault == HANG:
            await self.release.wait()
        elif fault == DISCONNECT:
            request.transport.abort()
            return web.Response()
        elif fault:
            status, headers = fault if isinstance(fault, tuple) else (fault, None)
            return web.Response(status=status, headers=headers)
        if request.content_type != "application/json":
            return web.Response(status=400, text="invalid_payload")
        if not post.json.get("text"):
            return web.Response(status=400, text="no_text")
        self.accepted[name].append(post)
        return web.Response(text="ok")
