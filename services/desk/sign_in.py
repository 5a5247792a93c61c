"""One-time links and the sessions that they open. Redis holds a digest of each, and the log nothing."""

import secrets
from typing import Any

from bus.core import Bus
from schemas.charter import OPERATOR
from schemas.errors import FleetError
from schemas.settings import Settings
from services.desk.caller import Caller
from services.desk.tokens import digest

LINK_MINUTES = 15
SESSION_S = 14 * 24 * 3600

_HOW = "Send !dashboard to the fleet in chat, or run: fleetbus dashboard"


def address(settings: Settings) -> str:
    if settings.public_url:
        return settings.public_url
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


async def link(bus: Bus, person: str, base_url: str) -> str:
    """The secret follows a `#`, so no proxy logs it and no chat server's preview spends it."""
    if (await Caller.of(bus, person)).person is None:
        raise FleetError("Only a person can sign in.", "forbidden")
    secret = secrets.token_hex(24)
    await bus.redis.set(_key(bus, "link", secret), person, ex=LINK_MINUTES * 60)
    return f"{base_url.rstrip('/')}/sign-in#{secret}"


async def open_session(bus: Bus, link_secret: str, operator_digest: str) -> str:
    person: Any = await bus.redis.getdel(_key(bus, "link", link_secret))
    if person is None:
        raise FleetError(f"This link has been used or has expired. {_HOW}", "unauthenticated")
    session, actor = secrets.token_hex(24), (await Caller.of(bus, person)).actor
    seal = _seal(actor, session, operator_digest)
    await bus.redis.set(_key(bus, "session", session), f"{seal}:{actor}", ex=SESSION_S)
    return session


async def caller_of(bus: Bus, session: str, operator_digest: str) -> Caller:
    stored: Any = await bus.redis.get(_key(bus, "session", session))
    seal, _, person = (stored or "").partition(":")
    try:
        if not person or seal != _seal(person, session, operator_digest):
            raise FleetError(f"Your session has ended. {_HOW}", "unauthenticated")
        return await Caller.of(bus, person)
    except FleetError as refusal:
        if refusal.reason == "unauthenticated":
            await end_session(bus, session)
        raise


async def end_session(bus: Bus, session: str) -> None:
    await bus.redis.delete(_key(bus, "session", session))


def _seal(actor: str, session: str, operator_digest: str) -> str:
    """The operator is in no charter, so a new token is what ends their sessions."""
    return digest(session + operator_digest) if actor == OPERATOR else ""


def _key(bus: Bus, kind: str, secret: str) -> str:
    return bus.keys.once(f"{kind}:{digest(secret)}")
