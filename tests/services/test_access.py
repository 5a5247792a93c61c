"""Every route, MCP tool and chat command, tried by everyone.

Nina's matters all hold a canary: a conversation with Support's agent, a handoff to Tech, a memory, a job
and a call that waits for approval. Each row gives what comes of it for these callers, in this order:
a stranger with no token, Nina, Olga of Finance, the token of Finance's agent, and Marta, an admin.

`sees`: it works and shows the canary. `ok`: it works and shows none. A number is the refusal's status.
"""

import json
import re
from itertools import count

import pytest

from schemas import commands
from services.desk import jobs
from services.desk.requests import NewJob
from services.web.mcp.tools import TOOLS
from services.web.server import application
from tests.support.agents import approval_in, call, result_of

CANARY = "zebrafinch"
JOB = {"schedule": "every 1d", "prompt": "Look", "profile": "support"}

ROUTES = {
    "GET /healthz": ("/healthz", "ok ok ok ok ok"),
    "GET /metrics": ("/metrics", "401 403 403 403 ok"),
    "POST /api/messages": (
        "/api/messages",
        "401 ok 403 403 403",
        {"text": "/help", "conversation": "nina~x"},
    ),
    "GET /api/conversations/{id}": ("/api/conversations/nina~{conversation}", "401 sees 404 404 sees"),
    "GET /api/live/{id}": ("/api/live/nina~{conversation}", "401 ok 404 404 ok"),
    "POST /api/handoffs": (
        "/api/handoffs",
        "401 403 403 403 ok",
        {"from": "support", "to": "office", "title": "x"},
    ),
    "GET /api/handoffs": ("/api/handoffs", "401 sees ok ok sees"),
    "GET /api/handoffs/{id}": ("/api/handoffs/{handoff}", "401 sees 404 404 sees"),
    "POST /api/handoffs/{id}/{verb}": ("/api/handoffs/{handoff}/cancel", "401 sees 403 403 sees"),
    "GET /api/trails/{id}": ("/api/trails/{trail}", "401 sees 404 404 sees"),
    "GET /api/changes": ("/api/changes", "401 ok ok ok ok"),
    "GET /api/organisation": ("/api/organisation", "401 ok ok ok ok"),
    "GET /api/adoption": ("/api/adoption", "401 ok ok ok ok"),
    "GET /api/adoption.csv": ("/api/adoption.csv", "401 ok ok ok ok"),
    "GET /api/approvals": ("/api/approvals", "401 sees ok ok ok"),
    "POST /api/approvals/{id}/{verb}": ("/api/approvals/{approval}/approve", "401 ok 403 403 403"),
    "POST /api/pairings/{code}/approve": ("/api/pairings/NONE/approve", "401 403 403 403 404"),
    "GET /api/jobs": ("/api/jobs", "401 sees ok ok sees"),
    "POST /api/jobs": ("/api/jobs", "401 ok ok 403 ok", JOB),
    "POST /api/jobs/{id}/{verb}": ("/api/jobs/{job}/pause", "401 sees 404 404 sees"),
    "GET /api/profiles": ("/api/profiles", "401 ok ok ok ok"),
    "POST /api/profiles": ("/api/profiles", "401 403 403 403 ok", {"profile": "researcher"}),
    "POST /api/memories/{id}/forget": ("/api/memories/{memory}/forget", "401 sees 404 403 sees"),
    "GET /api/status": ("/api/status", "401 ok ok ok ok"),
    "GET /api/dead-letters": ("/api/dead-letters", "401 403 403 403 ok"),
    "POST /api/dead-letters/{id}/{verb}": ("/api/dead-letters/none/drop", "401 403 403 403 404"),
    "GET /": ("/", "401 ok ok ok ok"),
    "GET /inbox": ("/inbox", "401 sees ok ok ok"),
    "GET /board": ("/board", "401 sees ok ok sees"),
    "GET /handoffs/{id}": ("/handoffs/{handoff}", "401 sees 404 404 sees"),
    "GET /trails": ("/trails", "401 sees ok ok sees"),
    "GET /trails/{id}": ("/trails/{trail}", "401 sees 404 404 sees"),
    "GET /agents": ("/agents", "401 ok ok ok ok"),
    "GET /agents/{name}": ("/agents/support", "401 sees ok ok ok"),
    "GET /chat": ("/chat?to=support&c=nina~{conversation}", "401 sees 404 404 sees"),
    "GET /adoption": ("/adoption", "401 ok ok ok ok"),
    "GET /routing": ("/routing", "401 ok ok ok ok"),
    "GET /operations": ("/operations", "401 ok ok ok ok"),
    "GET /sign-in": ("/sign-in", "ok ok ok ok ok"),
    "POST /sign-in": ("/sign-in", "401 401 401 401 401", {"secret": "guess"}),
    "POST /sign-out": ("/sign-out", "401 ok ok ok ok"),
    "GET /static/{name}": ("/static/none.css", "404 404 404 404 404"),
    "POST /mcp": ("/mcp", "401 ok ok ok ok", {"jsonrpc": "2.0", "id": 1, "method": "ping"}),
}

HANDOFF = {"handoff_id": "{handoff}"}
# `no` is the tool's own error.
MCP_TOOLS = {
    "read_charter": ({}, "401 ok ok ok ok"),
    "who_owns": ({"text": "The product crashes"}, "401 ok ok ok ok"),
    "handoff_task": ({"to_department": "office", "title": "x", "context": "x"}, "401 ok ok ok ok"),
    "wait_for_work": ({"seconds": 0}, "401 no ok ok no"),
    "claim_handoff": (HANDOFF, "401 no no no no"),
    "comment_handoff": (HANDOFF | {"comment": "x"}, "401 sees no no sees"),
    "complete_handoff": (HANDOFF | {"resolution": "x"}, "401 no no no no"),
    "close_handoff": (HANDOFF, "401 no no no no"),
    "get_handoff": (HANDOFF, "401 sees no no sees"),
    "list_handoffs": ({}, "401 sees ok ok sees"),
    "read_trail": ({"id": "{trail}"}, "401 sees no no sees"),
}

# Each is typed to Support's agent, in a conversation that has the name of Nina's.
# `does` means that it changed something of Nina's, and `ok` that it did not.
COMMANDS = {
    "approve {handoff}": "401 ok ok ok ok",
    "approve {approval}": "401 does ok ok ok",
    "deny {approval}": "401 does ok ok ok",
    "reject {handoff}": "401 ok ok ok ok",
    "claim {handoff}": "401 ok ok ok ok",
    "complete {handoff}": "401 ok ok ok ok",
    "close {handoff}": "401 ok ok ok ok",
    "reopen {handoff}": "401 ok ok ok ok",
    "reassign {handoff} office": "401 ok ok ok does",
    "cancel {handoff}": "401 does ok ok does",
    "comment {handoff} x": "401 does ok ok does",
    "handoffs": "401 sees ok ok sees",
    "trail {handoff}": "401 sees ok ok sees",
    "memory": "401 sees ok ok ok",
    "memory forget {memory}": "401 does ok ok ok",
    "stop": "401 does ok ok ok",
    "chats": "401 sees ok ok ok",
    **dict.fromkeys(
        ["status", "help", "new", "resume 1", "retry", "owner a crash", "dashboard"], "401 ok ok ok ok"
    ),
    "reset": "401 does ok ok ok",
}
CHANGES = (
    "handoff.cancelled",
    "handoff.commented",
    "handoff.reassigned",
    "handoff.approved",
    "handoff.rejected",
)
CHANGES += ("handoff.claimed", "handoff.completed", "approval.closed", "memory.forgotten", "turn.queued")


class Stage:
    def __init__(self, fleet, callers):
        self.fleet, self.callers, self._numbers = fleet, callers, count()

    async def set(self):
        nina, conversation = self.callers[1], f"c{next(self._numbers)}"
        fact = f"{CANARY} {conversation}"
        memory = await result_of(nina, "remember", conversation=conversation, text=fact)
        sent = await nina.say(
            call("handoff_task", to_department="tech", title=CANARY, context="x"), conversation=conversation
        )
        self.names = {
            "conversation": conversation,
            "trail": sent["trail"],
            "memory": re.search(r"M-\w+", memory)[0],
            "approval": await approval_in(nina, conversation),
            "handoff": (await nina.open("tech", CANARY))["id"],
            "job": (await jobs.add(await self.fleet.caller("nina"), NewJob(**JOB | {"prompt": CANARY})))[
                "id"
            ],
        }

    def fill(self, template):
        return re.sub(r"\{(\w+)\}", lambda name: self.names[name[1]], template)

    async def request(self, caller, method, path, body=None):
        headers = {"Accept": "application/json, text/event-stream"}
        headers |= {"Authorization": f"Bearer {caller.token}"} if caller.token else {}
        options = {"json": body, "headers": headers, "allow_redirects": False}
        async with self.fleet.http.request(method, self.fill(path), **options) as reply:
            is_endless = reply.content_type == "text/event-stream" and path != "/mcp"
            return reply.status, "" if is_endless else await reply.text()


def verdict(status, text):
    if status >= 400:
        assert CANARY not in text
        return str(status)
    return "sees" if CANARY in text else "ok"


@pytest.fixture
async def stage(staffed):
    fleet = await staffed({"support": {"approve": ["handoff_task"]}})
    nina, olga, marta = await fleet.as_people("nina", "olga", "marta")
    stage = Stage(fleet, [fleet.with_token(None), nina, olga, await fleet.as_agent("finance"), marta])
    await stage.set()
    return stage


def differences(found, expected):
    return "\n".join(f"{name}: {each}" for name, each in found.items() if each != expected[name])


async def test_routes(stage):
    app = application(stage.fleet.bus, "token", (), with_api=True)
    served = {f"{route.method} {route.resource.canonical}" for route in app.router.routes()}
    assert {name for name in served if not name.startswith("HEAD")} == set(ROUTES)
    found = {}
    for name, (path, _, *body) in ROUTES.items():
        verdicts = []
        for caller in stage.callers:
            verdicts.append(verdict(*await stage.request(caller, name.split()[0], path, *body)))
            if name.startswith("POST") and "{" in path and not verdicts[-1].isdigit():
                await stage.set()
        found[name] = " ".join(verdicts)
    wrong = differences(found, {name: row[1] for name, row in ROUTES.items()})
    assert not wrong, wrong


async def test_mcp_tools(stage):
    assert set(TOOLS) == set(MCP_TOOLS)
    found = {}
    for name, (arguments, _) in MCP_TOOLS.items():
        params = {"name": name, "arguments": json.loads(stage.fill(json.dumps(arguments)))}
        body, verdicts = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, []
        for caller in stage.callers:
            status, text = await stage.request(caller, "POST", "/mcp", body)
            verdicts.append(
                "no" if '"isError":true' in text and CANARY not in text else verdict(status, text)
            )
        found[name] = " ".join(verdicts)
    wrong = differences(found, {name: row[1] for name, row in MCP_TOOLS.items()})
    assert not wrong, wrong


async def test_chat_commands(stage):
    assert {command.split()[0] for command in COMMANDS} == commands.NAMES
    fleet, found = stage.fleet, {}
    for command in COMMANDS:
        verdicts = []
        for caller in stage.callers:
            await fleet.idle()
            last = (await fleet.bus.log.latest(1))[0].id
            message = {
                "text": stage.fill(f"/{command}"),
                "to": "support",
                "conversation": stage.names["conversation"],
            }
            status, _ = await stage.request(caller, "POST", "/api/messages", message)
            await fleet.idle()
            since = [fleet.bus.log.decode(each) async for page in fleet.bus.log.scan(last) for each in page]
            if any(event.data.type in CHANGES for event in since):
                verdicts.append("does")
                await stage.set()
            else:
                verdicts.append(verdict(status, " ".join(getattr(event.data, "text", "") for event in since)))
        found[command] = " ".join(verdicts)
    wrong = differences(found, COMMANDS)
    assert not wrong, wrong
