"""Bearer tokens. Only a digest is stored, so a token is shown once and never again."""

import hashlib
import hmac
import secrets
from typing import Any

from bus.core import Bus
from bus.views import State
from schemas.errors import FleetError, suggestion
from schemas.events.operations import TokenCreated, TokenKind, TokenRevoked
from services.desk.caller import Caller, iso, new_trail
from services.views.charters import VERSION
from services.views.tokens import TOKENS


def digest(token: str) -> str:
    """A token is long and random, so a quick hash cannot be searched."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


async def create(caller: Caller, kind: TokenKind, subject: str | None) -> dict[str, Any]:
    if kind == "agent":
        subject = caller.charter.department(subject or "")
    elif kind == "person" and (subject := (subject or "").lower()) not in caller.charter.people:
        advice = suggestion(subject or "", caller.charter.people)
        raise FleetError(f"There is no '{subject}' under 'people' in the charter. {advice}")
    name = secrets.token_hex(6)
    token = f"fb_{name}_{secrets.token_hex(24)}"
    created = TokenCreated(
        token=name, digest=digest(token), kind=kind, subject=subject, created=iso(await caller.bus.now())
    )
    await caller.bus.publish(caller.event(created, new_trail()), once=f"token:{name}")
    return _described(created) | {"token": token}


async def every(caller: Caller) -> list[dict[str, Any]]:
    tokens = (await caller.bus.all(TOKENS)).values()
    return [_described(token) for token in sorted(tokens, key=lambda token: token.created)]


async def revoke(caller: Caller, id_or_token: str) -> dict[str, Any]:
    token = await caller.bus.get(TOKENS, _name_in(id_or_token))
    if token is None:
        raise FleetError("There is no such token. See their ids with: fleetbus token list", "unknown")
    revoked = caller.event(TokenRevoked(token=token.token), new_trail())
    await caller.bus.publish(revoked, once=f"revoke:{token.token}")
    return _described(token)


async def holder(bus: Bus, token: str) -> Caller | None:
    """None for a metrics token, which is nobody's."""
    name = _name_in(token) if token.isascii() else ""

    def identify(state: State) -> Caller | None:
        state.need((TOKENS, name), VERSION)
        found = state.get(TOKENS, name)
        if not (found and hmac.compare_digest(found.digest, digest(token))):
            raise FleetError("This token is unknown or has been revoked.", "unauthenticated")
        actor = {"person": found.subject, "agent": f"agent:{found.subject}", "metrics": None}[found.kind]
        return Caller.read(state, bus, actor) if actor else None

    return await bus.read(identify)


def _name_in(token: str) -> str:
    return token.removeprefix("fb_").partition("_")[0]


def _described(token: TokenCreated) -> dict[str, Any]:
    return {"id": token.token, "kind": token.kind, "subject": token.subject, "created": token.created}
