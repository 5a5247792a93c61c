"""The pages that show the whole: the org chart, adoption, routing and operations."""

from aiohttp import web

from services.desk import adoption, letters, organisation, routing, status
from services.web.dashboard import drawing
from services.web.dashboard.rendering import Context, page
from services.web.gate import CALLER, query_of

routes = web.RouteTableDef()


@routes.get("/")
@page("organisation")
async def org_chart(request: web.Request) -> Context:
    caller = request[CALLER]
    org = await organisation.read(caller)
    return {"org": org, "map": drawing.org_map([*caller.charter.departments], org.flows), "drawing": drawing}


@routes.get("/adoption")
@page("adoption")
async def adoption_by_people(request: web.Request) -> Context:
    caller, query = request[CALLER], adoption.AdoptionQuery.of(query_of(request))
    report = await adoption.report(caller, query)
    return {"report": report, "query": query, "measured": adoption.measured(caller), "drawing": drawing}


@routes.get("/routing")
@page("routing")
async def routing_quality(request: web.Request) -> Context:
    caller = request[CALLER]
    return {"days": await routing.accuracy(caller, 14), "gaps": await routing.gaps(caller, 14)}


@routes.get("/operations")
@page("operations")
async def operations(request: web.Request) -> Context:
    caller = request[CALLER]
    return {
        "queues": await status.read(caller),
        "dead": await letters.newest(caller) if caller.admin else None,
        "events": await caller.bus.log.size(),
    }
