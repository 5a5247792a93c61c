"""The question that the router asks when it is not sure, and the answers that it takes."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from schemas.charter import Charter
from schemas.events.messages import Candidate


def question(charter: Charter, offered: Sequence[Candidate]) -> str:
    choices = [_choice(charter, number, each) for number, each in enumerate(offered, 1)]
    return "\n".join(["I am not sure who owns this. Answer with a number or a department's name:", *choices])


def _choice(charter: Charter, number: int, candidate: Candidate) -> str:
    return f"{number}. {charter.label(candidate.department)} ({candidate.phrase})"


def _bare(text: str) -> str:
    """Without case, punctuation, or the wide forms that some keyboards type."""
    return " ".join(re.sub(r"[.,:!#()'\"*_。-]", " ", normalize("NFKC", text)).casefold().split())


def is_number(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,3}", _bare(text)))


def picked(charter: Charter, offered: Sequence[Candidate], text: str) -> str | None:
    """Any department may be named, offered or not."""
    answers = {spelling: name for name in charter.departments for spelling in (charter.label(name), name)}
    for number, candidate in enumerate(offered, 1):
        if candidate.department in charter.departments:
            label = charter.label(candidate.department)
            spellings = [str(number), f"{number}. {label}", _choice(charter, number, candidate)]
            answers |= dict.fromkeys(spellings, candidate.department)
    return {_bare(answer): name for answer, name in answers.items()}.get(_bare(text))
