"""Errors that a person is meant to read."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

Reason = Literal[
    "invalid", "unauthenticated", "forbidden", "unknown", "conflict", "too_large", "too_many", "unavailable"
]


class FleetError(Exception):
    """One sentence that says what is wrong and what to do. It never holds a secret or a message's text."""

    def __init__(self, sentence: str, reason: Reason = "invalid") -> None:
        super().__init__(sentence)
        self.reason: Reason = reason


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such thing"."""
    choices = sorted(known)
    spellings = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower()[:80], spellings, n=1):
        return f"Did you mean '{spellings[close[0]]}'?"
    if not choices:
        return "None is defined."
    return f"Choose from: {', '.join(choices[:12])}{', …' if len(choices) > 12 else ''}."


def cannot_listen(host: str, port: int, error: OSError) -> FleetError:
    if error.errno == errno.EADDRINUSE:
        return FleetError(
            f"Port {port} on {host} is already in use. Stop what uses it, or set FLEETBUS_PORT."
        )
    return FleetError(
        f"Cannot listen on {host}:{port} ({error.strerror}). Check FLEETBUS_HOST and FLEETBUS_PORT."
    )
