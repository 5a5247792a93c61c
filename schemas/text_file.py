"""Reads a text file that a person saved."""

import io
from pathlib import Path

from schemas.errors import FleetError

_TABLES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods")


def as_text(content: bytes, name: str) -> str:
    """With no byte-order mark, and with `\\n` for every kind of line end."""
    hint = "; in a spreadsheet, as CSV UTF-8" if name.lower().endswith(_TABLES) else ""
    refusal = FleetError(f"{name} is not UTF-8 text. Save it as UTF-8{hint}.")
    # Valid UTF-8, but no text holds it.
    if b"\0" in content:
        raise refusal
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise refusal from None


def read_text(file: Path, most_bytes: int) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(most_bytes + 1)
    except OSError as error:
        raise FleetError(f"{file} cannot be read: {error.strerror}.") from None
    if len(content) > most_bytes:
        sentence = f"{file} is larger than the {most_bytes:,} bytes that it may be. Shorten or split it."
        raise FleetError(sentence, "too_large")
    return as_text(content, str(file))
