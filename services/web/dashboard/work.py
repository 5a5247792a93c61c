"""The pages about handoffs: the inbox, the board, one handoff and its trail."""

from typing import Annotated, Literal

from aiohttp import web
from pydantic import Field

from schemas.events.handoffs import OpenStatus
from services.desk import board, handoffs, inbox, trails
from services.desk.requests import Id, Request
from services.web.dashboard import replay
from services.web.dashboard.rendering import Context, page
from services.web.gate import CALLER, query_of

routes = web.RouteTableDef()


class BoardQuery(Request, frozen=True):
    q: Id = ""
    department: Id = ""
    status: Literal[OpenStatus, "ended", ""] = ""
    cursor: Annotated[int, Field(ge=1, lt=2**53)] | None = None


@routes.get("/inbox")
@page("inbox")
async def my_inbox(request: web.Request) -> Context:
    return {"inbox": await inbox.read(request[CALLER])}


@routes.get("/board")
@page("board")
async def the_board(request: web.Request) -> Context:
    caller, query = request[CALLER], BoardQuery.of(query_of(request))
    owner = caller.charter.department(query.department) if query.department else None
    context = {"query": query, "board": board, "columns": None, "found": None}
    if query.q or query.status:
        statuses = board.COLUMNS.get(query.status, ())
        return context | {"found": await board.search(caller, query.q, owner, statuses, query.cursor)}
    return context | {"columns": await board.columns(caller, owner)}


@routes.get("/handoffs/{id}")
@page("handoff")
async def one_handoff(request: web.Request) -> Context:
    caller = request[CALLER]
    handoff = await handoffs.find(caller, request.match_info["id"])
    (card,) = await board.cards(caller, [handoff])
    return {"card": card, "history": await handoffs.history(caller, handoff)}


@routes.get("/trails")
@page("trails")
async def recent_trails(request: web.Request) -> Context:
    if name := request.query.get("id", "").strip():
        raise web.HTTPSeeOther(request.app.router["trail"].url_for(id=name))
    return {"recent": (await board.search(request[CALLER], "", None, (), None, board.SHOWN)).handoffs}


@routes.get("/trails/{id:.+}", name="trail")
@page("trail")
async def one_trail(request: web.Request) -> Context:
    caller, name = request[CALLER], request.match_info["id"]
    steps = replay.steps(caller.charter, await trails.read(caller, name))
    lanes = [*dict.fromkeys(step.lane for step in steps)]
    places = {step.event["id"]: at for at, step in enumerate(steps)}
    return {"name": name, "steps": steps, "lanes": lanes, "places": places}
