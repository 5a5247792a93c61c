"""Who owns what: as the charter has it, and as the router judges one request."""

from typing import Any

from pydantic import Field

from services.desk import asking
from services.desk.caller import Caller
from services.desk.requests import Request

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
    if_late = "The router did not answer in time. Try again, or go by the charter."
    return await asking.command(caller, f"/owner {question.text}", if_late)
