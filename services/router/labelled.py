"""Past requests with their owners, from JSON Lines or from a help desk's or a spreadsheet's CSV."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from schemas.charter import Charter
from schemas.errors import FleetError
from schemas.text_file import read_text
from services.desk.routing import current_name

FILE_BYTES = 64 * 1024 * 1024
LINE_CHARS = 1_000_000

# Each column's usual names, the most telling first.
_SUBJECT = ("subject", "summary", "title", "short description", "temat", "tytuł")
_TEXT = ("text", "description", "body", "message", "request", "content", "treść", "opis")
_OWNER = ("department", "group", "assignment group", "team", "queue", "category", "dział", "zespół")
_FORM = 'Write one request a line, as {"text": "…", "department": "…"}.'
_TITLE_ROWS = 10

Rows = Iterator[tuple[int, Mapping[str, Any]]]


@dataclass(frozen=True)
class Labelled:
    text: str
    department: str | None
    """None: nobody owns it."""


def read_labelled(file: Path, charter: Charter) -> list[Labelled]:
    content, labelled = read_text(file, FILE_BYTES), []
    is_json = file.suffix.lower() in (".jsonl", ".ndjson", ".json") or content.lstrip().startswith("{")
    names = _spellings(charter)
    for number, row in (_json_rows if is_json else _csv_rows)(file, content):
        with _at(file, number):
            labelled.append(Labelled(_text(row), _owner(row, charter, names)))
    if not labelled:
        raise FleetError(f"{file}:1: It holds no requests.")
    return labelled


@contextmanager
def _at(file: Path, line: int) -> Iterator[None]:
    try:
        yield
    except FleetError as error:
        raise FleetError(f"{file}:{line}: {error}") from None


def _lines(file: Path, content: str) -> Iterator[str]:
    """One at a time and each short, since a parsed line takes many times its size in memory."""
    for number, line in enumerate(re.finditer(r".*\n|.+", content), 1):
        if line.end() - line.start() > LINE_CHARS:
            raise FleetError(f"{file}:{number}: This line is over {LINE_CHARS:,} characters. Shorten it.")
        yield line[0]


def _json_rows(file: Path, content: str) -> Rows:
    for number, line in enumerate(_lines(file, content), 1):
        if line.strip():
            try:
                yield number, {_plain(key): value for key, value in from_json(line).items()}
            except (ValueError, AttributeError):
                raise FleetError(
                    f"{file}:{number}: This line is not one whole JSON object. {_FORM}"
                ) from None


def _csv_rows(file: Path, content: str) -> Rows:
    if not content.strip():
        return
    csv.field_size_limit(FILE_BYTES)
    separator, skipped, header = _header(file, content)
    lines = islice(_lines(file, content), skipped, None)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), skipped + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise FleetError(f"{file}:{start}: This row has more cells than the header. Quote its text.")
            if any(cell.strip() for cell in cells) and list(map(_plain, cells)) != header:
                # Where a name comes twice, as in Jira's exports, the first column counts.
                yield start, dict(reversed(list(zip(header, cells, strict=False))))
            start = skipped + reader.line_num + 1
    except csv.Error:
        raise FleetError(f"{file}:{start}: A quoted cell in this row is not closed properly.") from None


def _header(file: Path, content: str) -> tuple[str, int, list[str]]:
    """The separator, the line and the names of the first row that has both columns."""
    has_text = False
    for number, line in enumerate(islice(_lines(file, content), _TITLE_ROWS), 1):
        for separator in ",;\t|":
            names = list(
                map(_plain, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            )
            if not {*_SUBJECT, *_TEXT}.isdisjoint(names):
                has_text = True
                if not {*_OWNER}.isdisjoint(names):
                    return separator, number, names
    missing, others = (_OWNER[0], _OWNER[1:5]) if has_text else (_TEXT[0], (_SUBJECT[0], *_TEXT[1:4]))
    raise FleetError(f"{file}:1: The header has no '{missing}' column. It may also be: {', '.join(others)}.")


def _text(row: Mapping[str, Any]) -> str:
    parts = [next((row[name] for name in names if row.get(name)), "") for names in (_SUBJECT, _TEXT)]
    if not all(isinstance(part, str) for part in parts) or not "".join(parts).strip():
        raise FleetError("'text' is missing or empty.")
    return "\n".join(part.strip() for part in parts).strip()


def _owner(row: Mapping[str, Any], charter: Charter, names: dict[str, str]) -> str | None:
    name = next((row[column] for column in _OWNER if column in row), ())
    if not isinstance(name, str | None):
        raise FleetError("'department' must be a name, or empty if nobody owns it.")
    # Some exports write a dash in a cell that has no value.
    if not (name and _plain(name)):
        return None
    return current_name(charter, name.strip().lower()) or names.get(_plain(name)) or charter.department(name)


def _spellings(charter: Charter) -> dict[str, str]:
    return {_plain(said): name for name in charter.departments for said in (charter.label(name), name)}


def _plain(name: str) -> str:
    """Jira heads a column of one's own `Custom field (Team)`."""
    name = re.sub(r"[\s_-]+", " ", name).strip().casefold()
    return re.sub(r"^custom field \((.*)\)$", r"\1", name)
