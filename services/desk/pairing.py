"""Letting strangers in: each gets a code, which an admin approves."""

import secrets
from typing import Any

from bus.core import Bus
from bus.handlers import CancelTimer, Timer
from schemas import limits
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events import chat
from schemas.events.messages import NoticePosted
from services.desk.caller import Caller, iso, new_trail
from services.views.access import own_audience
from services.views.guests import PAIRED, PENDING

_ACTOR = "worker:ingress"
# No two of them look alike.
_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"


async def offer(bus: Bus, platform: str, user: str, name: str, conversation: str, once: str) -> None:
    """Someone whose code is pending gets no other, and no answer."""
    guest, waiting = chat.guest(platform, user), await bus.all(PENDING)
    if guest in waiting or len(waiting) >= limits.PAIRINGS:
        return
    code, expires = "".join(secrets.choice(_LETTERS) for _ in range(8)), await bus.now() + limits.PAIRING_MS
    text = f"I do not know you yet. Within an hour, ask an admin to run: `fleetbus pairing approve {code}`"
    trail = new_trail()
    request, notice, expiry = (
        Event(data, trail, _ACTOR, audience=own_audience(guest))
        for data in (
            chat.PairingRequested(
                guest=guest, code=code, name=name, conversation=conversation, expires=expires
            ),
            NoticePosted(conversation=conversation, text=text),
            chat.PairingExpired(guest=guest),
        )
    )
    await bus.publish(request, notice, Timer(_timer(guest), expires, expiry), once=once)


async def every(caller: Caller) -> list[dict[str, Any]]:
    asking = [
        {"id": each.guest, "name": each.name, "status": "pending", "code": each.code}
        | {"expires": iso(each.expires)}
        for each in await pending(caller)
    ]
    paired = [_described(each, "approved") for each in (await caller.bus.all(PAIRED)).values()]
    return [*asking, *sorted(paired, key=lambda each: each["id"])]


async def approve(caller: Caller, code: str) -> dict[str, Any]:
    if not caller.admin:
        raise FleetError("Only an admin may let someone in.", "forbidden")
    request = next((each for each in await pending(caller) if each.code == code.strip().upper()), None)
    if request is None:
        raise FleetError(
            "No such code is pending; it may have expired. See: fleetbus pairing list", "unknown"
        )
    approved, trail = chat.PairingApproved(guest=request.guest, name=request.name), new_trail()
    welcome = NoticePosted(conversation=request.conversation, text="You are in. Send your request again.")
    await caller.bus.publish(
        caller.event(approved, trail),
        caller.event(welcome, trail, own_audience(request.guest)),
        CancelTimer(_timer(request.guest)),
        once=f"pairing:{request.guest}:{request.code}",
    )
    return _described(approved, "approved")


async def revoke(caller: Caller, who: str) -> dict[str, Any]:
    """`who` is an id from the list, or the platform's part of it."""
    paired = await caller.bus.all(PAIRED)
    found = next((each for guest, each in paired.items() if who in (guest, guest.rpartition("@")[0])), None)
    if found is None:
        advice = "See: fleetbus pairing list. Anyone else is allowed by the charter"
        raise FleetError(f"'{who[:80]}' is not paired. {advice}.", "unknown")
    revoked = caller.event(chat.PairingRevoked(guest=found.guest), new_trail())
    await caller.bus.publish(revoked, once=revoked.trail)
    return _described(found, "revoked")


async def pending(caller: Caller) -> list[chat.PairingRequested]:
    # With no worker running, no timer fires.
    now, requests = await caller.bus.now(), (await caller.bus.all(PENDING)).values()
    return sorted((each for each in requests if each.expires > now), key=lambda each: each.expires)


def _described(paired: chat.PairingApproved, status: str) -> dict[str, Any]:
    return {"id": paired.guest, "name": paired.name, "status": status, "code": None, "expires": None}


def _timer(guest: str) -> str:
    return f"pairing:{guest}"
