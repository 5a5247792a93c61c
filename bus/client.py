"""The Redis client, built in one place: it has deadlines, and follows the primary."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection, Connection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from bus.location import Location

T = TypeVar("T")

LONGEST_BLOCK_S = 5
_SILENCE_S = LONGEST_BLOCK_S + 5
_CONNECT_S = 3

_NOT_THE_PRIMARY = (
    exceptions.ReadOnlyError,
    exceptions.AskError,
    exceptions.TryAgainError,
    exceptions.ClusterDownError,
)


class _Deadlines(AbstractConnection):
    """Stands in for `socket_timeout`.

    With that set, redis-py sends through `asyncio.wait_for`, which before Python 3.12 can swallow a
    cancellation. A worker that is told to stop would then run on for ever.
    """

    pool: BlockingConnectionPool

    async def send_packed_command(self, *args: Any, **kwargs: Any) -> None:
        await self._in_time(super().send_packed_command(*args, **kwargs))

    async def read_response(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return await self._in_time(super().read_response(*args, **kwargs))
        except _NOT_THE_PRIMARY as error:
            await self.disconnect(nowait=True)
            raise exceptions.ConnectionError(f"the primary has moved: {type(error).__name__}") from None

    async def _in_time(self, call: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(_SILENCE_S):
                return await call
        except TimeoutError:
            # The others lead to the same silent server, and each would be waited out in its turn.
            with suppress(exceptions.RedisError):
                await self.pool.disconnect()
            raise exceptions.TimeoutError(f"no answer in {_SILENCE_S} s") from None


class _Following(Connection):
    """Asks where the primary is each time that it connects."""

    location: Location

    async def _connect(self) -> None:
        self.host, self.port = await self.location.primary()
        await super()._connect()  # type: ignore[no-untyped-call]

    async def on_connect_check_health(self, check_health: bool = True) -> None:
        """A frozen primary still takes connections, and soon another will be named."""
        try:
            async with asyncio.timeout(_CONNECT_S):
                await super().on_connect_check_health(check_health)
        except TimeoutError:
            raise exceptions.TimeoutError(f"no greeting in {_CONNECT_S} s") from None


class _Client(Redis):
    """Keeps up to half of the connections to hand, since a visit to the pool adds half to a call."""

    def __init__(self, connection_pool: BlockingConnectionPool) -> None:
        super().__init__(connection_pool=connection_pool)
        self._kept: set[Connection] = set()
        self._idle: list[Connection] = []

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        pool: Any = self.connection_pool
        connection = self._idle.pop() if self._idle else await pool.get_connection()
        try:
            if len(self._kept) < pool.max_connections // 2:
                self._kept.add(connection)
            if not await _is_ready(connection):
                await connection.disconnect(nowait=True)
            await connection.send_command(*args)
            return await self.parse_response(connection, args[0], **options)
        finally:
            if connection in self._kept:
                self._idle.append(connection)
            else:
                await pool.release(connection)


async def _is_ready(connection: Connection) -> bool:
    """The server may have closed it while it was idle."""
    with suppress(exceptions.ConnectionError):
        return connection.is_connected and not await connection.can_read()
    return False


def connect(url: str, connections: int) -> Redis:
    location = Location.of(url)
    options = dict(location.options)
    transport = options.get("connection_class", Connection)
    layers = (_Deadlines, _Following) if location.guides else (_Deadlines,)
    bases = layers if issubclass(layers[-1], transport) else (*layers, transport)
    connection: Any = type(transport.__name__, bases, {"location": location})
    # These win over the URL's: replies have one shape, and the client never repeats a write by itself.
    options |= {
        "connection_class": connection,
        "protocol": 2,
        "decode_responses": True,
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": None,
        "socket_connect_timeout": _CONNECT_S,
        "max_connections": connections,
    }
    options.pop("legacy_responses", None)
    connection.pool = BlockingConnectionPool(**options)
    return _Client.from_pool(connection.pool)
