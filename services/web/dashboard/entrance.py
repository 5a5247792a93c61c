"""Signing in and out, and the files that every page loads."""

from aiohttp import web

from schemas.errors import FleetError
from services.desk import sign_in
from services.desk.requests import Id, Request
from services.web import sessions
from services.web.dashboard.rendering import STATIC, document
from services.web.gate import BUS, OPERATOR_DIGEST, public, reply

routes = web.RouteTableDef()


class Link(Request, frozen=True):
    secret: Id


@routes.get("/sign-in")
@public
async def welcome(request: web.Request) -> web.Response:
    return document("sign_in")


@routes.post("/sign-in")
@public
async def enter(request: web.Request) -> web.Response:
    # Another site's page cannot send this type, so it cannot sign a visitor in as someone else.
    if request.content_type != "application/json":
        raise FleetError("Send the link's secret as application/json.")
    link = Link.from_json(await request.read())
    session = await sign_in.open_session(request.app[BUS], link.secret, request.app[OPERATOR_DIGEST])
    response = reply({})
    sessions.remember(request, response, session)
    return response


@routes.post("/sign-out")
async def leave(request: web.Request) -> web.Response:
    await sign_in.end_session(request.app[BUS], request.cookies.get(sessions.COOKIE, ""))
    response = reply({})
    response.del_cookie(sessions.COOKIE)
    return response


@routes.get("/static/{name}")
@public
async def static(request: web.Request) -> web.FileResponse:
    if (file := STATIC.get(request.match_info["name"])) is None:
        raise web.HTTPNotFound
    # Pages link to each file with a digest of its content.
    return web.FileResponse(file, headers={"Cache-Control": "max-age=31536000, immutable"})
