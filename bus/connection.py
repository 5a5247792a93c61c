"""The Redis client, built in one place, and what to do when the server is away."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection, Connection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_delay, stop_never
from tenacity import wait_exponential as back_off

from bus.location import Location
from schemas.errors import FleetError

T = TypeVar("T")
Script = Callable[..., Awaitable[Any]]

LONGEST_BLOCK_S = 5
_SILENCE_S = LONGEST_BLOCK_S + 5
_CONNECT_S = 3

# redis-py has no class for these, and puts words of its own before a pipeline's error.
_PASSING_REFUSAL = re.compile(r"(^|caused error: )(BUSY|MISCONF|NOREPLICAS|MASTERDOWN|UNBLOCKED force) ")

_NOT_THE_PRIMARY = (
    exceptions.ReadOnlyError,
    exceptions.AskError,
    exceptions.TryAgainError,
    exceptions.ClusterDownError,
)

logger = logging.getLogger(__name__)


class ArchiveAway(exceptions.ConnectionError):
    """The archive cannot be read for now. Its words are a sentence for a person."""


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


def lua(name: str, *libraries: str) -> str:
    """Libraries go after the script's first line, which holds its flags."""
    script, *shared = (
        files("bus").joinpath("lua", f"{each}.lua").read_text(encoding="utf-8") for each in (name, *libraries)
    )
    flags, _, body = script.partition("\n")
    return "\n".join([flags, *shared, body])


def is_outage(error: BaseException) -> bool:
    """Whether the very same call may work later."""
    passing = (
        exceptions.ConnectionError,
        exceptions.TimeoutError,
        exceptions.OutOfMemoryError,
    )
    refused = isinstance(error, exceptions.ResponseError) and _PASSING_REFUSAL.search(str(error))
    return bool(refused) or isinstance(error, passing)


async def persist(call: Callable[[], Awaitable[T]], seconds: float | None = None) -> T:
    """Repeats a call through an outage. Every write is guarded, so a repeat is safe."""
    try:
        return await call()
    except exceptions.RedisError as error:
        if not is_outage(error):
            raise

    def report(attempt: RetryCallState) -> None:
        if seconds is None and attempt.outcome and attempt.attempt_number % 60 == 4:
            logger.warning("Waiting for Redis: %s", attempt.outcome.exception())

    async def again() -> T:
        return await call()

    retrying = AsyncRetrying(
        retry=retry_if_exception(is_outage),
        wait=back_off(multiplier=0.05, max=0.5),
        stop=stop_never if seconds is None else stop_after_delay(seconds),
        before_sleep=report,
        reraise=True,
    )
    return await retrying(again)


def explain(error: exceptions.RedisError) -> FleetError:
    if isinstance(error, ArchiveAway):
        sentence = str(error)
    elif isinstance(error, exceptions.AuthenticationError):
        sentence = "Redis refused the user name or password. Check FLEETBUS_REDIS_URL."
    elif isinstance(error, exceptions.OutOfMemoryError):
        sentence = (
            "Redis is nearly out of memory, so nothing new is accepted. Archive, or raise its maxmemory."
        )
    elif isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError):
        sentence = f"Redis cannot be reached ({str(error).rstrip('.')}). Try again once it is back."
    else:
        sentence = f"Redis refused the request ({str(error)[:200]})."
    return FleetError(sentence, "unavailable")


async def risks(redis: Redis) -> list[str]:
    """The ways in which this server's settings can lose data."""
    safe = {
        "appendonly": ("yes", "a restart loses everything since its last snapshot"),
        "appendfsync": ("always", "a power cut loses the last seconds of accepted work"),
        "maxmemory-policy": ("noeviction", "it deletes data when its memory is full"),
    }
    try:
        found = await redis.config_get(*safe)
    except exceptions.ResponseError:
        wanted = ", ".join(f"{name} {value}" for name, (value, _) in safe.items())
        return [f"This Redis hides its settings. It can lose data unless it runs with {wanted}."]
    return [
        f"This Redis can lose data: with {name} {found.get(name)}, {harm}. Set {name} {value}."
        for name, (value, harm) in safe.items()
        if found.get(name) != value
    ]
