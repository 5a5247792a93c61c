"""A connection's way to a server, on which it can be cut, slowed or robbed of replies."""

import asyncio
from collections import deque


class Relay:
    """Listens on the socket `path`. `server` is another socket's path, or a port of this machine."""

    def __init__(self, path, server, chance):
        self.path, self.server, self.chance = str(path), server, chance
        self.is_cut, self.delay_s, self.loss = False, 0, 0
        self.ends, self.lost = set(), 0

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self._listener = await loop.create_unix_server(lambda: _ClientEnd(self), self.path, backlog=1024)
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        self.cut()

    def cut(self):
        self.is_cut = True
        for end in list(self.ends):
            end.transport.abort()

    def heal(self):
        self.is_cut, self.delay_s, self.loss = False, 0, 0


class _End(asyncio.Protocol):
    """What was sent before a close still arrives, however late, as on a real network."""

    def __init__(self, relay, other=None):
        self.relay, self.other = relay, other
        self._late = deque()

    def connection_made(self, transport):
        self.transport = transport
        self.relay.ends.add(self)

    def connection_lost(self, _):
        self.relay.ends.discard(self)
        self.data_received(b"")

    def data_received(self, data):
        if self.other and not (self._late or self.relay.delay_s):
            self._pass_on(data)
            return
        self._late.append(data)
        if self.other:
            asyncio.get_running_loop().call_later(self.relay.delay_s, self._pass_on_oldest)

    def _pass_on_oldest(self):
        self._pass_on(self._late.popleft())

    def _pass_on(self, data):
        if not data:
            self.other.transport.close()
        elif not self.other.transport.is_closing():
            self.other.transport.write(data)


class _ClientEnd(_End):
    def connection_made(self, transport):
        super().connection_made(transport)
        if self.relay.is_cut:
            transport.abort()
        else:
            self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        loop, server, far = asyncio.get_running_loop(), self.relay.server, _ServerEnd(self.relay, self)
        try:
            if isinstance(server, int):
                await loop.create_connection(lambda: far, "127.0.0.1", server)
            else:
                await loop.create_unix_connection(lambda: far, server)
        except OSError:
            self.transport.abort()
            return
        self.other = far
        while self._late:
            self._pass_on_oldest()


class _ServerEnd(_End):
    def data_received(self, data):
        if data and self.relay.loss and self.relay.chance.random() < self.relay.loss:
            self.relay.lost += 1
            self.transport.abort()
        else:
            super().data_received(data)
