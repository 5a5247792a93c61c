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
    if request.path == "/healthz" or hasattr(request.match_info.handler, "is_public"):
        return await handler(request)
    if _is_from_a_page(request):
        request[CALLER] = await sessions.caller(request, request.app[BUS], request.app[OPERATOR_DIGEST])
        return await handler(request)
    actor = await _actor(request)
    if request.path == "/metrics":
        if actor not in (None, OPERATOR) and not (await Caller.of(request.app[BUS], actor)).admin:
            raise FleetError("Metrics need an admin's token or a metrics token.", "forbidden")
    elif actor is None:
        raise FleetError("This token is for /metrics alone.", "forbidden")
    else:
        request[CALLER] = await Caller.of(request.app[BUS], actor)
    return await handler(request)


@web.middleware
async def rate_limit(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.method == "POST" and CALLER in request and request[CALLER].actor != OPERATOR:
        request.app[RATES].admit(request[CALLER].actor)
    return await handler(request)


def _is_from_a_page(request: web.Request) -> bool:
    has_only_a_cookie = sessions.COOKIE in request.cookies and "Authorization" not in request.headers
    return has_only_a_cookie and not request.path.startswith(("/metrics", "/mcp"))


async def _actor(request: web.Request) -> str | None:
    """None for a metrics token."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (token := token.strip()):
        raise FleetError("Send a token in the header 'Authorization: Bearer TOKEN'.", "unauthenticated")
    if hmac.compare_digest(tokens.digest(token), request.app[OPERATOR_DIGEST]):
        return OPERATOR
    found = await tokens.identify(request.app[BUS], token)
    if found is None:
        raise FleetError("This token is unknown or has been revoked.", "unauthenticated")
    return {"person": found.subject, "agent": f"agent:{found.subject}", "metrics": None}[found.kind]


def _refusal(error: FleetError) -> web.Response:
    headers = {"unauthenticated": {"WWW-Authenticate": "Bearer"}, "unavailable": _SOON, "too_many": _SOON}
    return reply({"error": str(error)}, STATUS[error.reason], headers.get(error.reason))
