import asyncio
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from schemas.charter import OPERATOR
from schemas.errors import FleetError
from schemas.events.messages import QuestionAsked
from services.cli.site import calling_as
from services.cli.terminal import As, Json, command, say, show
from services.desk import messages
from services.desk.requests import NewMessage

_PATIENCE_S = 30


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
            try:
                answer = await asyncio.wait_for(anext(messages.replies(caller, receipt)), _PATIENCE_S)
            except TimeoutError:
                advice = f"Are the workers running? Follow it with: fleetbus trail {receipt.trail}"
                raise FleetError(
                    f"The message is safe, but has no answer yet. {advice}", "unavailable"
                ) from None
            line, handoff = messages.line(answer), getattr(answer.data, "handoff", None)
            show(
                asdict(receipt) | {"answer": line["text"], "handoff": handoff, "messages": [line]},
                as_json,
                line["text"],
            )
            if as_json or not isinstance(answer.data, QuestionAsked):
                return
            conversation = receipt.conversation
            if not (text := _typed_answer()):
                acting = "" if person == OPERATOR else f" --as {person}"
                say(f"To answer: fleetbus ask NUMBER --conversation {conversation}{acting}")
                return


def _typed_answer() -> str:
    with suppress(EOFError):
        return input("> ").strip() if sys.stdin.isatty() and sys.stdout.isatty() else ""
    return ""
