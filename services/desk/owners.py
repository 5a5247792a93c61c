"""Who owns what: as the charter has it, and as the router judges one request."""

import asyncio
from typing import Any

from pydantic import Field

from schemas.errors import FleetError
from services.desk import messages
from services.desk.caller import Caller
from services.desk.handoffs import OUTCOME_PATIENCE_S
from services.desk.requests import NewMessage, Request
from services.desk.watching import until_answered, watching

QUESTION_CHARS = 4000

_PUBLIC = {"owns", "does_not_own", "escalates_to", "intake", "initial_status", "handoff", "sla"}


class Question(Request, frozen=True):
    text: str = Field(min_length=1, max_length=QUESTION_CHARS, description="The request, in plain words.")


def charter(caller: Caller) -> dict[str, Any]:
    """What anyone needs in order to hand work over. People, models and addresses are left out."""
    whole = caller.charter
    return {
        "company": whole.company,
        "timezone": whole.timezone,
        "your_departments": sorted(caller.departments),
        "departments": {
            name: {"name": whole.label(name), **department.model_dump(mode="json", include=_PUBLIC)}
            for name, department in whole.departments.items()
        },
    }


async def ask(caller: Caller, question: Question) -> str:
    """The router holds the model, so it is asked as a person would ask it."""
    receipt = await messages.send(caller, NewMessage(text=f"/owner {question.text}"))
    try:
        async with (
            asyncio.timeout(OUTCOME_PATIENCE_S),
            watching(caller, receipt.conversation, receipt.event, drafts=False) as updates,
        ):
            *_, notice = [update async for update in until_answered(updates, receipt)]
    except TimeoutError:
        sentence = "The router did not answer in time. Try again, or go by the charter."
        raise FleetError(sentence, "unavailable") from None
    return str(notice["text"])
