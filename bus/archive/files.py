"""Sealed files: JSON Lines under gzip, written whole or not at all, with their SHA-256 in their name."""

import gzip
import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from pydantic_core import from_json, to_json

from bus.codec import Stored
from schemas.errors import FleetError

SUFFIX = ".jsonl.gz"
DRAFT = ".draft"

# Each block is a gzip member of its own, so one event can be read without the rest of its file.
_BLOCK_CHARS = 64 * 1024
_CHUNK_BYTES = 16 * 1024
_GZIP = 31


class Damaged(FleetError):
    def __init__(self, file: Path) -> None:
        super().__init__(f"{file} is missing or damaged. Put back a sound copy.", "unavailable")


class Block(NamedTuple):
    offset: int
    length: int
    lines: list[str]


def line_of(stored: Stored) -> str:
    # A damaged event is kept too, as a string.
    is_whole = stored.json.startswith("{") and "\n" not in stored.json
    event = stored.json if is_whole else to_json(stored.json).decode()
    return f'{{"id":"{stored.id}","type":"{stored.type}","event":{event}}}'


def stored_in(line: str) -> Stored:
    _, _, _, event_id, _, _, _, event_type, _, _, rest = line.split('"', 10)
    event = rest[1:-1]
    return Stored(event_id, event_type, event if event[0] == "{" else from_json(event))


class Draft:
    """For use in `with`. Until `seal`, no file of this name exists."""

    def __init__(self, folder: Path, stem: str) -> None:
        self._path, self._stem = folder / f"{stem}{DRAFT}", stem
        self._lines: list[str] = []
        self._chars = 0

    def __enter__(self) -> Self:
        self._file = open(self._path, "wb", opener=lambda path, flags: os.open(path, flags, 0o600))
        return self

    def __exit__(self, *_: object) -> None:
        self._path.unlink(missing_ok=True)
        self._file.close()

    def write(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._lines.append(line)
            self._chars += len(line)
            if self._chars >= _BLOCK_CHARS:
                self._end_block()

    def seal(self) -> Path:
        if self._lines or not self._file.tell():
            self._end_block()
        self._file.flush()
        os.fsync(self._file.fileno())
        sealed = self._path.rename(self._path.with_name(f"{self._stem}.{_digest(self._path)}{SUFFIX}"))
        sync(sealed.parent)
        return sealed

    def _end_block(self) -> None:
        self._file.write(gzip.compress("\n".join([*self._lines, ""]).encode(), 6, mtime=0))
        self._lines, self._chars = [], 0


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check(file: Path) -> None:
    if not (file.is_file() and os.access(file, os.R_OK) and file.name.endswith(f".{_digest(file)}{SUFFIX}")):
        raise Damaged(file)


def blocks(file: Path) -> Iterator[Block]:
    """The whole file, once its checksum has been checked."""
    check(file)
    offset, size = 0, file.stat().st_size
    with file.open("rb") as source:
        while offset < size:
            source.seek(offset)
            member, text = zlib.decompressobj(_GZIP), b""
            while not member.eof and (chunk := source.read(_CHUNK_BYTES)):
                text += member.decompress(chunk)
            end = source.tell() - len(member.unused_data)
            yield Block(offset, end - offset, _lines(text))
            offset = end


def block_at(file: Path, offset: int, length: int) -> list[str]:
    """gzip's own checksum guards it."""
    try:
        with file.open("rb") as source:
            source.seek(offset)
            return _lines(zlib.decompress(source.read(length), _GZIP))
    except (OSError, zlib.error):
        raise Damaged(file) from None


def _lines(text: bytes) -> list[str]:
    return text.decode().split("\n")[:-1]


def _digest(file: Path) -> str:
    with file.open("rb") as source:
        return hashlib.file_digest(source, "sha256").hexdigest()
