from typing import Annotated, Any

import typer

from schemas.charter import OPERATOR
from schemas.errors import FleetError
from schemas.events.handoffs import Verb
from services.cli.site import calling_as
from services.cli.terminal import As, Json, Once, command, show, table, warn
from services.desk import handoffs
from services.desk.requests import Change, HandoffQuery, NewHandoff

handoff = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="Such as H-42.")]
Option = str | None

_VERBS: dict[Verb, str] = {
    "approve": "Let blocked work start.",
    "reject": "Turn blocked work down.",
    "claim": "Start on ready work.",
    "complete": "Finish the work; the note is its resolution.",
    "close": "End work that came back to the department that asked.",
    "cancel": "Withdraw open work.",
    "reopen": "Open an ended handoff again.",
    "comment": "Add a note.",
}


@handoff.command("list", help="List handoffs, newest first.")
@command
async def list_(
    status: Annotated[Option, typer.Option(help="A status, or 'open'.")] = None,
    department: Annotated[Option, typer.Option(help="Only those that it owns.")] = None,
    limit: int = 50,
    cursor: Annotated[Option, typer.Option(help="Where the last page ended.")] = None,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    query = HandoffQuery.of({"status": status, "department": department, "limit": limit, "cursor": cursor})
    async with calling_as(person) as caller:
        page = await handoffs.page(caller, query)
    show(
        page,
        as_json,
        table(page["handoffs"], ("id", "status", "from", "to", "title"), "There are no handoffs."),
    )
    if page["next"] and not as_json:
        warn(f"There are more: add --cursor {page['next']}")


@handoff.command("show", help="Show one handoff, with its history.")
@command
async def show_(name: Id, person: As = OPERATOR, as_json: Json = False) -> None:
    async with calling_as(person) as caller:
        found = await handoffs.show(caller, name)
    facts = (
        "status",
        "from",
        "to",
        "requester",
        "ticket_id",
        "ticket_url",
        "deadline",
        "trail",
        "context",
        "resolution",
    )
    lines = [f"{found['id']}: {found['title']}"]
    lines += [f"{key:>10}  {found[key]}".replace("\n", "\n" + " " * 12) for key in facts if found[key]]
    lines += [f"{'intake':>10}  {rule}" for rule in found["intake"]]
    show(
        found,
        as_json,
        "\n".join([*lines, "", table(found["history"], ("time", "type", "actor", "note"), "")]),
    )


@handoff.command("open", help="Hand work to a department.")
@command
async def open_(
    to: Annotated[str, typer.Option(help="The department that owns it.")],
    words: Annotated[Option, typer.Argument(metavar="[TITLE]")] = None,
    title: Annotated[Option, typer.Option(help="The title, if it is not given as an argument.")] = None,
    origin: Annotated[Option, typer.Option("--from", help="The department that asks.")] = None,
    context: Annotated[Option, typer.Option(help="What the owner needs to know.")] = None,
    ticket: Annotated[Option, typer.Option("--ticket", "--ticket-id", help="The ticket behind it.")] = None,
    parent: Annotated[Option, typer.Option(help="The handoff whose work this one serves.")] = None,
    once: Once = None,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    if (words is None) == (title is None):
        raise typer.BadParameter("Give one title.")
    fields = {"to": to, "title": words or title, "from": origin, "context": context, "ticket_id": ticket}
    new = NewHandoff.of(fields | {"parent": parent, "id": once})
    async with calling_as(person) as caller:
        _report(await handoffs.open_handoff(caller, new), as_json)


@handoff.command(help="Give open work to another department.")
@command
async def reassign(
    name: Id,
    department: Annotated[Option, typer.Argument()] = None,
    to: Annotated[Option, typer.Option(help="The department, if it is not given as an argument.")] = None,
    note: Option = None,
    once: Once = None,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    if (department is None) == (to is None):
        raise typer.BadParameter("Give one department.")
    await _change(name, "reassign", {"to": department or to, "note": note, "id": once}, person, as_json)


def _add_verb(verb: Verb, summary: str) -> None:
    @handoff.command(verb, help=summary)
    @command
    async def change(
        name: Id,
        words: Annotated[Option, typer.Argument(metavar="[NOTE]")] = None,
        note: Annotated[Option, typer.Option(help="The note, if it is not given as an argument.")] = None,
        once: Once = None,
        person: As = OPERATOR,
        as_json: Json = False,
    ) -> None:
        if words and note:
            raise typer.BadParameter("Give one note.")
        await _change(name, verb, {"note": words or note, "id": once}, person, as_json)


for _verb, _summary in _VERBS.items():
    _add_verb(_verb, _summary)


async def _change(name: str, verb: Verb, said: dict[str, Any], person: str, as_json: bool) -> None:
    async with calling_as(person) as caller:
        _report(await handoffs.change(caller, name, verb, Change.of(said)), as_json)


def _report(outcome: handoffs.Outcome, as_json: bool) -> None:
    body = outcome.body
    if outcome.kind == "pending":
        raise FleetError(f"{body['message']} Follow it with: fleetbus trail {body['id']}", "unavailable")
    show(body, as_json, body.get("message") or f"{body['id']} is {body['status']} (owner: {body['to']}).")
