"""Scripts for Redis, and what to do when the server is away."""

import logging
import re
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any, TypeVar

from redis import exceptions
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_delay, stop_never
from tenacity import wait_exponential as back_off

from schemas.errors import FleetError

T = TypeVar("T")
Script = Callable[..., Awaitable[Any]]

# redis-py has no class for these, and puts words of its own before a pipeline's error.
_PASSING_REFUSAL = re.compile(r"(^|caused error: )(BUSY|MISCONF|NOREPLICAS|MASTERDOWN|UNBLOCKED force) ")

logger = logging.getLogger(__name__)


class ArchiveAway(exceptions.ConnectionError):
    """The archive cannot be read for now. Its words are a sentence for a person."""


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
