from typing import Annotated, Any

import typer

from bus import dead_letters
from schemas.charter import OPERATOR
from schemas.envelope import position
from schemas.events.operations import WorkFailed
from services.cli.site import Site
from services.cli.terminal import Json, command, show, table
from services.desk.caller import iso

dlq = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="As `dlq list` prints it.")]
Ids = Annotated[list[str] | None, typer.Argument(metavar="ID...", help="As `dlq list` prints them.")]
All = Annotated[bool, typer.Option("--all", help="Every dead letter, oldest first.")]


@dlq.command("list", help="List the dead letters, oldest first.")
@command
async def list_(as_json: Json = False) -> None:
    async with Site.load().bus() as bus:
        letters = _oldest_first(await bus.all(dead_letters.LETTERS))
    show(
        letters,
        as_json,
        table(letters, ("id", "event_type", "attempts", "reason"), "There are no dead letters."),
    )


@dlq.command("show", help="Show one, with the event that failed.")
@command
async def show_(name: Id, as_json: Json = False) -> None:
    async with Site.load().bus() as bus:
        letter = await bus.read(lambda state: dead_letters.find(state, name))
        (stored,) = await bus.log.stored([letter.event])
    # As it is stored, since being unreadable may be why it failed.
    found = _described(letter) | {"stored": stored.json}
    show(found, as_json, "\n".join(f"{key:>10}  {value}" for key, value in found.items()))


@dlq.command(help="Queue them again.")
@command
async def retry(names: Ids = None, every: All = False, as_json: Json = False) -> None:
    await _settle(names, every, as_json, retry=True)


@dlq.command(help="Give them up. Their events stay in the log.")
@command
async def drop(names: Ids = None, every: All = False, as_json: Json = False) -> None:
    await _settle(names, every, as_json, retry=False)


async def _settle(names: list[str] | None, every: bool, as_json: bool, *, retry: bool) -> None:
    if bool(names) == every:
        raise typer.BadParameter("Give ids, or --all.")
    async with Site.load().bus() as bus:
        names = names or [letter["id"] for letter in _oldest_first(await bus.all(dead_letters.LETTERS))]
        for name in names:
            await dead_letters.settle(bus, name, OPERATOR, retry=retry)
    done = "retried" if retry else "dropped"
    show({done: names}, as_json, f"{done.capitalize()}: {', '.join(names) or 'none'}.")


def _oldest_first(letters: dict[str, WorkFailed]) -> list[dict[str, Any]]:
    return [
        _described(letter) for letter in sorted(letters.values(), key=lambda letter: position(letter.event))
    ]


def _described(letter: WorkFailed) -> dict[str, Any]:
    return {
        "id": dead_letters.letter_id(letter),
        "time": iso(position(letter.event)[0]),
        **letter.model_dump(),
    }
