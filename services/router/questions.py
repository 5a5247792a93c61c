"""The question that the router asks when it is not sure, and the answers that it takes."""

import re
from collections.abc import Sequence

from schemas.charter import Charter
from schemas.events.messages import Candidate


def question(charter: Charter, offered: Sequence[Candidate]) -> str:
    choices = [f"{n}. {charter.label(each.department)} ({each.phrase})" for n, each in enumerate(offered, 1)]
    return "\n".join(["I am not sure who owns this. Answer with a number or a department's name:", *choices])


def _bare(text: str) -> str:
    return text.strip(" \t\r\n.,!#()'\"*").casefold()


def is_number(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,3}", _bare(text)))


def picked(charter: Charter, offered: Sequence[Candidate], text: str) -> str | None:
    """Any department may be named, offered or not."""
    answers = {spelling: name for name in charter.departments for spelling in (charter.label(name), name)}
    for number, candidate in enumerate(offered, 1):
        if candidate.department in charter.departments:
            label = charter.label(candidate.department)
            answers |= dict.fromkeys([str(number), f"{number}. {label}"], candidate.department)
    return {_bare(answer): name for answer, name in answers.items()}.get(_bare(text))
