"""How pages put figures, times and statuses into words."""

import time
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from schemas.charter import Charter

STATUSES = {
    "blocked": "Needs approval",
    "ready": "Ready",
    "running": "In progress",
    "returned": "Returned",
    "done": "Done",
    "rejected": "Rejected",
    "cancelled": "Cancelled",
    "ended": "Ended",
}
HOLDS = {
    "not_allowed": "The person who asked may not use this department's agent.",
    "loop": "This work has been here before.",
    "hop_limit": "This work has passed through too many departments.",
    "agent_gave_up": "The agent did not finish, so a person must take over.",
}

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_FORMATTED_CHARS = 6000
# No HTML, links or images: a model may have been talked into writing any of them.
_MARKDOWN = MarkdownIt("zero", {"breaks": True}).enable(
    ["list", "fence", "backticks", "emphasis", "heading", "blockquote", "table", "newline", "escape"]
)


def span(seconds: float | None) -> str:
    if seconds is None:
        return "—"
    for unit, size in _UNITS:
        if seconds >= size:
            return f"{round(seconds / size, 1 if seconds < 10 * size else 0):g} {unit}"
    return f"{seconds * 1000:.0f} ms"


def relative(moment: int | str) -> str:
    """From milliseconds or an ISO time."""
    then = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment / 1000
    seconds = abs(time.time() - then)
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    if then > time.time() + 1:
        return f"in {seconds / size:.0f} {unit}"
    return "just now" if unit == "s" else f"{seconds // size:.0f} {unit} ago"


def percent(share: float | None) -> str:
    return "—" if share is None else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def options(charter: Charter, names: Iterable[str], chosen: str = "") -> Markup:
    return Markup("".join(_option(name, charter.label(name), name == chosen.lower()) for name in names))


@lru_cache(maxsize=4096)
def _option(name: str, label: str, is_chosen: bool) -> str:
    """An inbox lists every department on every card."""
    return f'<option value="{escape(name)}"{" selected" * is_chosen}>{escape(label)}</option>'


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def prose(text: str) -> Markup:
    """Markdown, unless it is so long that parsing it would hold up other pages."""
    if len(text) > _FORMATTED_CHARS:
        return Markup('<p class="written">%s</p>') % escape(text)
    return _formatted(text)


@lru_cache(maxsize=1024)
def _formatted(text: str) -> Markup:
    # A table's alignment would be an inline style, which the content policy refuses.
    return Markup(_MARKDOWN.render(text).replace(' style="text-align:', ' class="'))


FILTERS: dict[str, Callable[..., Any]] = {
    "span": span,
    "relative": relative,
    "percent": percent,
    "sentence": sentence,
    "prose": prose,
    "number": "{:,}".format,
}
