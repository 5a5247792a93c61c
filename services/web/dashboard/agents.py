"""The pages about agents: the roster, one profile, and chat."""

from aiohttp import web

from schemas.events.messages import direct_line, main_chat
from services.desk import chats, messages, organisation, roster
from services.desk.caller import Caller
from services.profiles import catalog
from services.web.dashboard import drawing
from services.web.dashboard.rendering import Context, page
from services.web.gate import CALLER
from services.web.management import local_charter

routes = web.RouteTableDef()

_SPENDING_DAYS = 14


@routes.get("/agents")
@page("agents")
async def all_agents(request: web.Request) -> Context:
    caller = request[CALLER]
    profiles = catalog.every(caller)
    return {
        "profiles": profiles,
        "groups": _groups(caller),
        "online": await organisation.agents_online(caller),
        "spending": await roster.spending(caller, [each["profile"] for each in profiles], 1),
        "may_add": caller.admin and local_charter(request),
    }


@routes.get("/agents/{name}")
@page("agent")
async def one_agent(request: web.Request) -> Context:
    caller, file = request[CALLER], local_charter(request)
    name = catalog.find(caller, request.match_info["name"])
    summary = next(each for each in catalog.every(caller) if each["profile"] == name)
    return {
        "profile": catalog.describe(caller, file, name) if file else summary,
        "online": await organisation.agents_online(caller),
        "spending": (await roster.spending(caller, [name], _SPENDING_DAYS)).get(name),
        "memories": await roster.remembered(caller, name),
        "routines": await roster.routines(caller, name),
        "may_add": caller.admin and file,
        "drawing": drawing,
    }


@routes.get("/chat")
@page("chat")
async def chat(request: web.Request) -> Context:
    """With no `to`, it is the front desk, where each request has a conversation of its own."""
    caller, charter = request[CALLER], request[CALLER].charter
    to = charter.recipient(request.query["to"]) if request.query.get("to") else ""
    main, fresh = main_chat(caller.actor, to) if to else None, caller.new_id()
    conversation = messages.readable(caller, request.query.get("c") or main or fresh)
    return {
        "to": to,
        "main": main,
        "fresh": fresh,
        "direct": direct_line(caller.actor),
        "conversation": conversation,
        "lines": await chats.latest_lines(caller, conversation),
        "others": [each for each in await chats.recent(caller, to) if each["id"] != main],
        "agents": [agent for agent in charter.agents if _may_use(caller, agent)],
        "groups": _groups(caller),
        "shown": chats.LINES_SHOWN,
    }


def _may_use(caller: Caller, agent: str) -> bool:
    return caller.charter.may_use(caller.person, caller.charter.profile_of(agent))


def _groups(caller: Caller) -> list[str]:
    charter = caller.charter
    return [
        name for name in charter.groups if all(_may_use(caller, each) for each in charter.members_of(name))
    ]
