"""Keeps the vectors of a charter's phrases between commands, so that only new phrases are encoded."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from schemas.charter import Charter
from services.router.embedding import Embedder, Matrix


def knowing_phrases(embedder: Embedder, charter: Charter) -> Embedder:
    """Nothing but the charter's phrases is written down: a request's vector would outlive its erasure."""
    file = user_cache_path("fleetbus") / f"phrases-{embedder.name}.npz"
    phrases = {phrase for each in charter.departments.values() for phrase in (*each.owns, *each.does_not_own)}
    known = _read(file)
    if new := list(phrases - known.keys()):
        known.update(zip(new, embedder.encode(new), strict=True))
        _write(file, {phrase: known[phrase] for phrase in phrases})

    def encode(texts: Sequence[str]) -> Matrix:
        return np.stack([known[text] if text in known else embedder.encode([text])[0] for text in texts])

    return replace(embedder, encode=encode)


def _read(file: Path) -> dict[str, Matrix]:
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), np.load(file) as stored:
        return dict(zip(stored["phrases"].tolist(), stored["vectors"], strict=True))
    return {}


def _write(file: Path, vectors: dict[str, Matrix]) -> None:
    draft = file.with_suffix(f".{os.getpid()}.npz")
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600)
        np.savez(draft, phrases=list(vectors), vectors=list(vectors.values()))
        draft.replace(file)
