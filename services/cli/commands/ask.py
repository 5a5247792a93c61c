import asyncio
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from schemas.charter import OPERATOR
from schemas.errors import FleetError
from services.cli.site import calling_as
from services.cli.terminal import As, Json, command, say, show
from services.desk import messages
from services.desk.caller import Caller
from services.desk.requests import NewMessage
from services.desk.watching import Update, until_answered, watching

_PATIENCE_S, _AGENT_PATIENCE_S = 30, 600


@command
async def ask(
    text: Annotated[str, typer.Argument(help="The message.")],
    to: Annotated[
        str | None, typer.Option(help="A department or profile; by default, the front desk.")
    ] = None,
    conversation: Annotated[str | None, typer.Option(help="Go on with this conversation.")] = None,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    async with calling_as(person) as caller:
        while True:
            receipt = await messages.send(
                caller, NewMessage.of({"text": text, "to": to, "conversation": conversation})
            )
            lines = await _replies(caller, receipt)
            answers = [line for line in lines if line["role"] == "agent"] or lines
            summary = {
                "answer": answers[-1]["text"] if answers else None,
                "handoff": next((line["handoff"] for line in lines if line["handoff"]), None),
                "messages": lines,
            }
            show(asdict(receipt) | summary, as_json, "\n".join(line["text"] for line in lines))
            if as_json or not (lines and lines[-1]["question"]):
                return
            conversation = receipt.conversation
            if not (text := _typed_answer()):
                acting = "" if person == OPERATOR else f" --as {person}"
                say(f"To answer: fleetbus ask NUMBER --conversation {conversation}{acting}")
                return


async def _replies(caller: Caller, receipt: messages.Receipt) -> list[Update]:
    lines = []
    try:
        async with (
            watching(caller, caller.scoped(receipt.conversation), receipt.event, drafts=False) as updates,
            asyncio.timeout(_PATIENCE_S) as patience,
        ):
            async for update in until_answered(updates, receipt):
                if update["kind"] == "message" and update["role"] != "person":
                    lines.append(update)
                elif update["kind"] in ("turn", "tool"):
                    patience.reschedule(asyncio.get_running_loop().time() + _AGENT_PATIENCE_S)
    except TimeoutError:
        advice = f"Are the workers running? Follow it with: fleetbus trail {receipt.trail}"
        raise FleetError(f"The message is safe, but has no answer yet. {advice}", "unavailable") from None
    return lines


def _typed_answer() -> str:
    with suppress(EOFError):
        return input("> ").strip() if sys.stdin.isatty() and sys.stdout.isatty() else ""
    return ""
