"""Turns a template into a page, under a policy that lets it load and run nothing but our own files."""

import hashlib
from collections.abc import Awaitable, Callable
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from redis.exceptions import RedisError

from bus.connection import explain
from schemas import limits
from schemas.errors import FleetError
from services.desk import board, inbox
from services.web import sessions, streams
from services.web.dashboard import wording
from services.web.gate import CALLER, STATUS

Context = dict[str, Any]
Page = Callable[[web.Request], Awaitable[Context]]

STATIC = {file.name: file for file in Path(__file__).with_name("static").iterdir()}

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= wording.FILTERS | {"segment": lambda text: quote(text, safe="")}
_templates.globals |= {
    "limits": limits,
    "words": wording,
    "is_overdue": board.is_overdue,
    "static": {
        name: f"/static/{name}?{hashlib.sha256(file.read_bytes()).hexdigest()[:8]}"
        for name, file in STATIC.items()
    },
}


def document(template: str, status: int = 200, /, **context: Any) -> web.Response:
    html = _templates.get_template(f"{template}.html").render(context)
    return web.Response(
        body=html.encode(errors="replace"),
        status=status,
        content_type="text/html",
        charset="utf-8",
        headers=_HEADERS,
    )


def page(template: str) -> Callable[[Page], Handler]:
    """Makes a handler of a function that gathers what the template shows."""

    def decorate(gather: Page) -> Handler:
        @wraps(gather)
        async def handle(request: web.Request) -> web.Response:
            # Noted first, so that the page's stream tells of whatever happens while it is gathered.
            after = await streams.end_of_log(request)
            return document(template, **await _frame(request), after=after, **await gather(request))

        handle.is_page = True  # type: ignore[attr-defined]
        return handle

    return decorate


@web.middleware
async def refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not hasattr(request.match_info.handler, "is_page"):
        return await handler(request)
    try:
        return await handler(request)
    except web.HTTPSeeOther as elsewhere:
        return web.Response(status=elsewhere.status, headers={"Location": str(elsewhere.location)})
    except RedisError as error:
        return document("refusal", 503, sentence=explain(error))
    except FleetError as error:
        if error.reason != "unauthenticated":
            return document("refusal", STATUS[error.reason], sentence=error)
        response = document("sign_in", 401)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response


async def _frame(request: web.Request) -> Context:
    caller = request[CALLER]
    return {
        "me": caller,
        "charter": caller.charter,
        "url": request.rel_url,
        "csrf": sessions.csrf_token(request),
        "waiting": await inbox.size(caller),
    }
