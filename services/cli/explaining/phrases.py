"""Keeps what the encoder made of a charter's phrases, so that a command need not load it to ask again."""

import os
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from schemas.charter import Charter
from services.router.embedding import Embedder, Matrix


@dataclass(frozen=True)
class _Known:
    name: str = ""
    owned: str = ""
    """All that the departments own, as one text."""
    is_covered: bool = False
    vectors: dict[str, Matrix] = field(default_factory=dict)


def knowing_phrases(load: Callable[[], Embedder], stamp: str, charter: Charter, file: Path) -> Embedder:
    """`stamp` changes with the encoder. No request is kept, since its vector would outlive an erasure."""
    loaded, departments = cache(load), charter.departments.values()
    phrases = {phrase for each in departments for phrase in (*each.owns, *each.does_not_own)}
    owned = " ".join(phrase for each in departments for phrase in each.owns)
    known = _read(file, stamp)

    def encode(texts: Sequence[str]) -> Matrix:
        return np.stack([known.vectors[t] if t in known.vectors else loaded().encode([t])[0] for t in texts])

    def covers(text: str, familiar: Container[str]) -> bool:
        return known.is_covered if (text, familiar) == (owned, ()) else loaded().covers(text, familiar)

    if (known.owned, set(known.vectors)) != (owned, phrases):
        vectors = dict(zip(phrases, encode(list(phrases)), strict=True))
        known = _Known(loaded().name, owned, loaded().covers(owned, ()), vectors)
        _write(file, stamp, known)
    return Embedder(known.name, encode, covers, is_local=True)


def _read(file: Path, stamp: str) -> _Known:
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), np.load(file) as kept:
        if kept["stamp"] == stamp:
            vectors = dict(zip(kept["phrases"].tolist(), kept["vectors"], strict=True))
            return _Known(str(kept["name"]), str(kept["owned"]), bool(kept["is_covered"]), vectors)
    return _Known()


def _write(file: Path, stamp: str, known: _Known) -> None:
    draft = file.with_suffix(f".{os.getpid()}.npz")
    columns: dict[str, Any] = {"phrases": list(known.vectors), "vectors": list(known.vectors.values())}
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        np.savez(draft, stamp=stamp, **vars(known) | columns)
        draft.replace(file)
