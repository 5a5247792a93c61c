"""How commands run and print: one sentence for an error, and users' text kept as text."""

import functools
import re
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, ParamSpec

import typer
import uvloop
from pydantic_core import to_json
from redis.exceptions import RedisError

from bus.connection import explain
from schemas.errors import FleetError

P = ParamSpec("P")

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
As = Annotated[str, typer.Option("--as", metavar="PERSON", help="Act as this person of the charter.")]
Once = Annotated[str | None, typer.Option("--id", help="Given again, the same id does nothing new.")]

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def command(run: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @functools.wraps(run)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            uvloop.run(run(*args, **kwargs))
        except (FleetError, RedisError) as error:
            warn(str(explain(error) if isinstance(error, RedisError) else error))
            sys.exit(1)

    return blocking


def plain(text: str) -> str:
    """Escape codes in someone's message could otherwise repaint the operator's terminal."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def show(data: Any, as_json: bool, text: str) -> None:
    if as_json:
        print(to_json(data, ensure_ascii=True).decode(), flush=True)
    else:
        say(text)


def table(rows: Sequence[dict[str, Any]], columns: Sequence[str], when_empty: str) -> str:
    cells = [[name.upper() for name in columns]]
    cells += [[" ".join(str(row[name] or "-").split()) for name in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join(lines) if rows else when_empty


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal; elsewhere, one line that says what is under way."""
    if not sys.stderr.isatty():
        warn(f"{doing}…")
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda done: bar.update(task, completed=done)
