"""A browser's session: its cookie, and the proof that a change was asked for by one of our pages."""

import hmac

from aiohttp import web

from bus.core import Bus
from schemas.errors import FleetError
from services.desk import sign_in
from services.desk.caller import Caller
from services.desk.tokens import digest

COOKIE = "fleetbus_session"


async def caller(request: web.Request, bus: Bus, operator_digest: str) -> Caller:
    found = await sign_in.caller_of(bus, request.cookies[COOKIE], operator_digest)
    given = request.headers.get("X-CSRF-Token", "")
    if request.method not in ("GET", "HEAD") and not hmac.compare_digest(
        digest(given), digest(csrf_token(request))
    ):
        raise FleetError("This page is from another session. Reload it and try again.", "forbidden")
    return found


def csrf_token(request: web.Request) -> str:
    """Only a holder of the cookie can derive it, and scripts cannot read the cookie."""
    return digest(f"csrf:{request.cookies.get(COOKIE, '')}")


def remember(request: web.Request, response: web.Response, session: str) -> None:
    # Behind a proxy that ends TLS, only the browser knows that it came over HTTPS.
    secure = request.headers.get("Origin", "").startswith("https://")
    response.set_cookie(
        COOKIE, session, max_age=sign_in.SESSION_S, httponly=True, samesite="Lax", secure=secure
    )
