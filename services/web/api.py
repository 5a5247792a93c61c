"""The HTTP API: each route hands its request to the desk."""

from aiohttp import web

from schemas.errors import FleetError, suggestion
from schemas.events.handoffs import VERBS
from services.desk import handoffs, messages, trails
from services.desk.requests import Change, HandoffQuery, NewHandoff, NewMessage
from services.desk.watching import watching
from services.web import streams
from services.web.gate import CALLER, query_of, reply

routes = web.RouteTableDef()

_STATUS = {"opened": 201, "repeated": 200, "changed": 200, "pending": 202}


@routes.post("/api/messages")
async def send_message(request: web.Request) -> web.Response:
    return reply(await messages.send(request[CALLER], NewMessage.from_json(await request.read())), 202)


@routes.get("/api/conversations/{id:.+}")
async def read_conversation(request: web.Request) -> web.Response:
    return reply({"messages": await messages.read(request[CALLER], request.match_info["id"])})


@routes.get("/api/live/{id:.+}")
async def watch_conversation(request: web.Request) -> web.StreamResponse:
    caller = request[CALLER]
    conversation, after = messages.readable(caller, request.match_info["id"]), await streams.place(request)
    async with watching(caller, conversation, after) as updates:
        return await streams.send(request, updates.get, after)


@routes.post("/api/handoffs")
async def open_handoff(request: web.Request) -> web.Response:
    outcome = await handoffs.open_handoff(request[CALLER], NewHandoff.from_json(await request.read()))
    return reply(outcome.body, _STATUS[outcome.kind])


@routes.get("/api/handoffs")
async def list_handoffs(request: web.Request) -> web.Response:
    query = HandoffQuery.of(query_of(request))
    return reply(await handoffs.page(request[CALLER], query))


@routes.get("/api/handoffs/{id}")
async def show_handoff(request: web.Request) -> web.Response:
    return reply(await handoffs.show(request[CALLER], request.match_info["id"]))


@routes.post("/api/handoffs/{id}/{verb}")
async def change_handoff(request: web.Request) -> web.Response:
    name = request.match_info["verb"]
    if (verb := next((verb for verb in VERBS if verb == name), None)) is None:
        raise FleetError(f"There is no verb '{name[:40]}'. {suggestion(name, VERBS)}", "unknown")
    said = Change.from_json(await request.read())
    outcome = await handoffs.change(request[CALLER], request.match_info["id"], verb, said)
    return reply(outcome.body, _STATUS[outcome.kind])


@routes.get("/api/trails/{id:.+}")
async def read_trail(request: web.Request) -> web.Response:
    return reply(
        {"events": await trails.read(request[CALLER], request.match_info["id"], request.query.get("at"))}
    )
