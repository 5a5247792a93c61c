"""One-time links and the sessions that they open. Redis holds a digest of each, and the log nothing."""

import secrets
from typing import Any

from bus.core import Bus
from schemas.errors import FleetError
from schemas.settings import DEFAULT_PORT, Settings
from services.desk.caller import Caller
from services.desk.tokens import digest

LINK_MINUTES = 15
SESSION_S = 14 * 24 * 3600

_HOW = "Send !dashboard to the fleet in chat, or run: fleetbus dashboard"


def address(settings: Settings) -> str:
    if settings.public_url:
        return settings.public_url
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port or DEFAULT_PORT}"


async def link(bus: Bus, person: str, base_url: str) -> str:
    """The secret follows a `#`, so no proxy logs it and no chat server's preview spends it."""
    if (await Caller.of(bus, person)).person is None:
        raise FleetError("Only a person can sign in.", "forbidden")
    return f"{base_url.rstrip('/')}/sign-in#{await _issue(bus, 'link', person, LINK_MINUTES * 60)}"


async def open_session(bus: Bus, link_secret: str) -> str:
    person: Any = await bus.redis.getdel(_key(bus, "link", link_secret))
    if person is None:
        raise FleetError(f"This link has been used or has expired. {_HOW}", "unauthenticated")
    return await _issue(bus, "session", (await Caller.of(bus, person)).actor, SESSION_S)


async def caller_of(bus: Bus, session: str) -> Caller:
    person: Any = await bus.redis.get(_key(bus, "session", session))
    if person is None:
        raise FleetError(f"Your session has ended. {_HOW}", "unauthenticated")
    try:
        return await Caller.of(bus, person)
    except FleetError as refusal:
        if refusal.reason == "unauthenticated":
            await end_session(bus, session)
        raise


async def end_session(bus: Bus, session: str) -> None:
    await bus.redis.delete(_key(bus, "session", session))


async def _issue(bus: Bus, kind: str, person: str, seconds: int) -> str:
    secret = secrets.token_hex(24)
    await bus.redis.set(_key(bus, kind, secret), person, ex=seconds)
    return secret


def _key(bus: Bus, kind: str, secret: str) -> str:
    return bus.keys.once(f"{kind}:{digest(secret)}")
