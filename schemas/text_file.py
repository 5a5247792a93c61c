"""Reads a text file that a person saved."""

import io
from pathlib import Path

from schemas.errors import FleetError

_TABLES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods")


def read_text(file: Path, most_bytes: int) -> str:
    """With no byte-order mark, and with `\\n` for every kind of line end."""
    try:
        with file.open("rb") as stream:
            content = stream.read(most_bytes + 1)
        if len(content) > most_bytes:
            sentence = f"{file} is larger than the {most_bytes:,} bytes that it may be. Shorten or split it."
            raise FleetError(sentence, "too_large")
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except OSError as error:
        raise FleetError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        advice = "Save it as UTF-8" + "; in a spreadsheet, as CSV UTF-8" * (file.suffix.lower() in _TABLES)
        raise FleetError(f"{file} is not UTF-8 text. {advice}.")
    return text
