"""Agents' tool calls that wait for a person."""

from typing import Any

from bus.views import State
from schemas import limits
from schemas.errors import FleetError
from schemas.events.tools import ApprovalOpened
from schemas.events.turns import agent_in
from services.desk import asking, lookup
from services.desk.caller import Caller, iso
from services.views.adoption import approvals
from services.views.dialogues import APPROVALS
from services.views.places import name_of


def answers_for(caller: Caller, agent: str) -> bool:
    return caller.charter.is_member(caller.person, caller.charter.profile_of(agent))


async def waiting(caller: Caller, limit: int = limits.PAGE_SIZE) -> list[dict[str, Any]]:
    mine = [agent for agent in caller.charter.agents if answers_for(caller, agent)]
    indexes = [approvals(f"by:{caller.actor}"), *(approvals(f"to:{agent}") for agent in mine)]
    found = await lookup.first(caller.bus, APPROVALS, indexes, limit, newest=True)
    return await caller.bus.read(lambda state: [_described(state, caller, approval) for approval in found])


async def answer(caller: Caller, name: str, *, granted: bool) -> dict[str, Any]:
    """It is said as the chat command is, so the conversation worker alone holds the rules."""
    approval = await caller.bus.get(APPROVALS, f"A-{name.lower().removeprefix('a-')}")
    if approval is None:
        raise FleetError(f"No request called {name[:20]} waits for an answer.", "unknown")
    command = f"/{'approve' if granted else 'deny'} {approval.approval}"
    said = await asking.command(caller, command, "The answer is safe in the log, and waits for a worker.")
    if await caller.bus.get(APPROVALS, approval.approval):
        raise FleetError(said, "forbidden")
    return {"id": approval.approval, "message": said}


def _described(state: State, caller: Caller, approval: ApprovalOpened) -> dict[str, Any]:
    agent = agent_in(approval.dialogue)
    return {
        "id": approval.approval,
        "agent": agent,
        "tool": approval.call.tool,
        "arguments": approval.needed.arguments,
        "asker": approval.asker,
        "asker_name": approval.asker and name_of(state, caller.charter, approval.asker),
        "expires": iso(approval.expires),
        "may_approve": approval.needed.approvers == "asker" or answers_for(caller, agent),
    }
