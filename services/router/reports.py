"""`/handoffs`, `/trail` and `/owner`: what the asker may see, and in a room only what anyone there may."""

from typing import Any

from bus.core import Bus
from schemas.charter import Charter
from schemas.commands import Command
from schemas.errors import FleetError
from services.desk import handoffs
from services.desk.caller import Caller
from services.desk.requests import HandoffQuery
from services.router.case import Case
from services.router.ranking import Ranking

COMMANDS = ("handoffs", "trail")

_LISTED = 20
_ASK_IN_PRIVATE = "Ask in a direct message for titles and notes."


async def answer(bus: Bus, command: Command, case: Case) -> str:
    caller, is_private = Caller(case.event.actor, case.charter, bus), case.setting.room is None
    try:
        if command.name == "handoffs":
            lines = await _open_ones(caller, is_private=is_private)
        elif name := command.rest or case.event.data.about:
            lines = _story(caller, await handoffs.show(caller, name), is_private=is_private)
        else:
            return "Name the handoff, as in: /trail H-42"
    except FleetError as error:
        return str(error)
    return (
        "\n".join(lines if is_private else [*lines, _ASK_IN_PRIVATE])
        if lines
        else "You have no open handoffs."
    )


async def _open_ones(caller: Caller, *, is_private: bool) -> list[str]:
    page = await handoffs.page(caller, HandoffQuery(status="open", limit=_LISTED))
    lines = [f"- {_standing(caller, handoff, is_private=is_private)}" for handoff in page["handoffs"]]
    return [*lines, f"These are the newest {_LISTED}."] if page["next"] else lines


def _story(caller: Caller, handoff: dict[str, Any], *, is_private: bool) -> list[str]:
    lines = [_standing(caller, handoff, is_private=is_private)]
    for step in handoff["history"][-2 * _LISTED :]:
        what = step["type"].removeprefix("handoff.").replace("_", " ")
        who = "" if step["actor"].startswith("worker:") else f" by {caller.charter.name_of(step['actor'])}"
        note = f": {' '.join(step['note'].split())[:1000]}" if step["note"] and is_private else ""
        lines.append(f"- {step['time'][:16].replace('T', ' ')} UTC {what}{who}{note}")
    return lines


def _standing(caller: Caller, handoff: dict[str, Any], *, is_private: bool) -> str:
    title = f": {handoff['title']}" if is_private else ""
    return f"{handoff['id']} is {handoff['status']} with {caller.charter.label(handoff['to'])}{title}"


def owner(charter: Charter, ranking: Ranking | None) -> str:
    if ranking is None:
        return "Say what the request is, as in: /owner the export crashes"
    if ranking.owner:
        return f"{charter.label(ranking.owner)} owns that."
    likeliest = ", ".join(charter.label(each.department) for each in ranking.candidates)
    return f"I am not sure. The likeliest: {likeliest}."
