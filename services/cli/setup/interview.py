"""Asks for what no flag has given, and tests each answer before it goes on."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar

import typer

from schemas.errors import FleetError
from services.cli.terminal import warn
from services.platforms.model import Check
from services.signals import interruptible

T = TypeVar("T")
Test = Callable[[T], Awaitable[Sequence[Check]]]


class Interview:
    def __init__(self, environment: dict[str, str], *, asks: bool, tests: bool) -> None:
        self.environment, self.secrets = dict(environment), dict[str, str]()
        self.asks, self._tests = asks and sys.stdin.isatty(), tests
        self.is_retry = False
        self._answered: dict[str, str] = {}

    def text(self, given: str | None, question: str, default: str = "") -> str:
        if not self.asks or (given is not None and not self.is_retry):
            return (default if given is None else given).strip()
        # After a mistake, Enter keeps an answer that was right.
        self._answered[question] = self._prompt(question, self._answered.get(question, given or default))
        return self._answered[question]

    def lines(self, question: str) -> Iterator[str]:
        """Answers, until an empty one."""
        while line := self._prompt(question, ""):
            yield line

    def secret(self, variable: str, question: str) -> None:
        """A script gives it in the environment, since flags show in `ps` and in a shell's history."""
        value = self.environment.get(variable, "")
        if self.asks and (self.is_retry or not value):
            value = self._prompt(question, value, hidden=True)
        if value:
            self.environment[variable] = self.secrets[variable] = value

    async def settle(self, ask: Callable[[], T], test: Test[T] | None = None) -> T:
        """Asks until the answers are right, or the person chooses to fix them later."""
        try:
            while True:
                try:
                    answers = ask()
                except FleetError as mistake:
                    if not self.asks:
                        raise
                    warn(f"  {mistake}")
                else:
                    if not test or await self._passes(test, answers):
                        return answers
                self.is_retry = True
        finally:
            self.is_retry = False

    async def _passes(self, test: Test[T], answers: T) -> bool:
        checks = await test(answers) if self._tests else []
        failed = [check for check in checks if not check.ok]
        if failed and not self.asks:
            raise FleetError(f"{failed[0].detail} Nothing was written; --no-test skips this test.")
        for check in checks:
            warn(f"  {'ok ' if check.ok else 'FIX'}  {check.detail}")
        return not failed or self._prompt("Try again? (y/n)", "y").lower().startswith("n")

    def _prompt(self, question: str, default: str, *, hidden: bool = False) -> str:
        with interruptible():
            shown = bool(default) and not hidden
            return str(typer.prompt(question, default, hide_input=hidden, show_default=shown)).strip()
