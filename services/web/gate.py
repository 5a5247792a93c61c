"""What every request passes through: its token is checked, and any error becomes one sentence."""

import hmac
import logging
from http import HTTPStatus
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic_core import to_json
from redis.exceptions import RedisError

from bus.connection import explain
from bus.core import Bus
from schemas import limits
from schemas.charter import OPERATOR
from schemas.errors import FleetError, Reason
from services.desk import tokens
from services.desk.caller import Caller
from services.web import sessions
from services.web.rates import Rates

BUS = web.AppKey("bus", Bus)
OPERATOR_DIGEST = web.AppKey("operator_digest", str)
RATES = web.AppKey("rates", Rates)
CALLER = web.RequestKey("caller", Caller)

STATUS: dict[Reason, HTTPStatus] = {
    "invalid": HTTPStatus.BAD_REQUEST,
    "unauthenticated": HTTPStatus.UNAUTHORIZED,
    "forbidden": HTTPStatus.FORBIDDEN,
    "unknown": HTTPStatus.NOT_FOUND,
    "conflict": HTTPStatus.CONFLICT,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "too_many": HTTPStatus.TOO_MANY_REQUESTS,
    "unavailable": HTTPStatus.SERVICE_UNAVAILABLE,
}

_SOON = {"Retry-After": "1"}

logger = logging.getLogger(__name__)


def reply(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    safe = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", **(headers or {})}
    return web.Response(body=to_json(body), status=status, content_type="application/json", headers=safe)


def query_of(request: web.Request) -> dict[str, str | None]:
    """A blank field of a form is one that was left out."""
    return {name: value or None for name, value in request.query.items()}


def public(handler: Handler) -> Handler:
    """Marks a route that needs no token."""
    handler.is_public = True  # type: ignore[attr-defined]
    return handler


@web.middleware
async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except FleetError as error:
        return _refusal(error)
    except RedisError as error:
        return _refusal(explain(error))
    except web.HTTPRequestEntityTooLarge:
        text = f"a text may have {limits.TEXT_CHARS:,} characters"
        return _refusal(
            FleetError(f"The body is over the limit of {limits.REQUEST_BYTES:,} bytes; {text}.", "too_large")
        )
    except web.HTTPException as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return reply(
            {"error": f"{error.reason}: {request.method} {request.path[:100]}."}, error.status, allowed
        )
    except (web.RequestPayloadError, ConnectionError):
        return _refusal(FleetError("The body was cut off, or its encoding is wrong."))
    except Exception:
        logger.exception("%s %s failed", request.method, request.match_info.route.resource)
        return reply({"error": "Something went wrong in fleetbus. Its log has the cause."}, 500)


@web.middleware
async def authentication(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.path == "/metrics":
        await _admit_to_metrics(request)
    elif request.path != "/healthz" and not hasattr(request.match_info.handler, "is_public"):
        request[CALLER] = await _caller(request)
    return await handler(request)


@web.middleware
async def rate_limit(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.method == "POST" and CALLER in request and request[CALLER].actor != OPERATOR:
        request.app[RATES].admit(request[CALLER].actor)
    return await handler(request)


async def _caller(request: web.Request) -> Caller:
    bus = request.app[BUS]
    if _is_from_a_page(request):
        return await sessions.caller(request, bus, request.app[OPERATOR_DIGEST])
    if _is_the_operator(request):
        return await Caller.of(bus, OPERATOR)
    if caller := await tokens.holder(bus, _token(request)):
        return caller
    raise FleetError("This token is for /metrics alone.", "forbidden")


async def _admit_to_metrics(request: web.Request) -> None:
    holder = None if _is_the_operator(request) else await tokens.holder(request.app[BUS], _token(request))
    if holder and not holder.admin:
        raise FleetError("Metrics need an admin's token or a metrics token.", "forbidden")


def _is_from_a_page(request: web.Request) -> bool:
    has_only_a_cookie = "Authorization" not in request.headers and sessions.COOKIE in request.cookies
    return has_only_a_cookie and not request.path.startswith("/mcp")


def _is_the_operator(request: web.Request) -> bool:
    return hmac.compare_digest(tokens.digest(_token(request)), request.app[OPERATOR_DIGEST])


def _token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise FleetError("Send a token in the header 'Authorization: Bearer TOKEN'.", "unauthenticated")
    return token.strip()


def _refusal(error: FleetError) -> web.Response:
    headers = {"unauthenticated": {"WWW-Authenticate": "Bearer"}, "unavailable": _SOON, "too_many": _SOON}
    return reply({"error": str(error)}, STATUS[error.reason], headers.get(error.reason))
