"""Rocket.Chat's websocket protocol."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count

import aiohttp

from services.platforms.errors import Misconfigured, TryAgain
from services.platforms.rocketchat.rest import NAME, bad_token
from services.platforms.sockets import Json, Socket, open_socket

STREAM = "stream-room-messages"


class Ddp:
    def __init__(self, socket: Socket, patience_s: float) -> None:
        self._socket, self._patience_s = socket, patience_s
        self._ids = map(str, count(1))
        self._early: list[Json] = []

    async def log_in(self, user_id: str, token: str) -> None:
        await self._socket.send({"msg": "connect", "version": "1", "support": ["1"]})
        if (await self._answer("connected", "failed"))["msg"] == "failed":
            raise Misconfigured(f"The server does not speak {NAME}'s protocol. Check its url.", "not_ddp")
        await self.call("login", {"resume": token})
        match await self._answer("result"):
            case {"error": {"error": 403}}:
                raise bad_token()
            case {"result": {"id": signed_in}}:
                if signed_in != user_id:
                    raise bad_token()
            case _:
                raise TryAgain(f"{NAME} cannot sign the bot in just now.", "login_failed")

    async def subscribe(self) -> None:
        request = {"msg": "sub", "id": next(self._ids), "name": STREAM, "params": ["__my_messages__", False]}
        await self._socket.send(request)
        if (await self._answer("ready", "nosub"))["msg"] == "nosub":
            raise _unsubscribed()

    async def call(self, method: str, *params: object) -> None:
        await self._socket.send({"msg": "method", "id": next(self._ids), "method": method, "params": params})

    async def change(self) -> Json:
        """The next frame of the subscription."""
        while True:
            frame = self._early.pop(0) if self._early else await self._receive()
            if frame.get("msg") == "changed" and frame.get("collection") == STREAM:
                return frame
            if frame.get("msg") == "nosub":
                raise _unsubscribed()

    async def _answer(self, *kinds: str) -> Json:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience_s):
                while (frame := await self._receive()).get("msg") not in kinds:
                    self._early.append(frame)
                return frame
        raise TryAgain(f"{NAME} opened a socket but does not answer on it.", "silent")

    async def _receive(self) -> Json:
        while (frame := await self._socket.receive()).get("msg") == "ping":
            await self._socket.send({"msg": "pong"} | ({"id": frame["id"]} if "id" in frame else {}))
        return frame


def _unsubscribed() -> TryAgain:
    return TryAgain(f"{NAME} does not let the bot follow its messages.", "nosub")


@asynccontextmanager
async def connect(
    http: aiohttp.ClientSession, url: str, user_id: str, token: str, silence_s: float
) -> AsyncIterator[Ddp]:
    async with open_socket(http, NAME, f"{url}/websocket", silence_s, {"msg": "ping"}) as socket:
        ddp = Ddp(socket, silence_s)
        await ddp.log_in(user_id, token)
        yield ddp
