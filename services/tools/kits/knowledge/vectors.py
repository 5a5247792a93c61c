"""The encoder, loaded when it is first needed, and its results, kept on disk across restarts."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from schemas.settings import Settings

Vector = NDArray[np.float32]


class Vectors:
    def __init__(self, settings: Settings) -> None:
        self._model, self._file = settings.encoder, settings.home / "knowledge-vectors.sqlite"

    def of_query(self, text: str) -> Vector:
        return self._encoder(text)

    def of_passages(self, texts: Sequence[str]) -> list[Vector]:
        if not texts:
            return []
        keys = [hashlib.sha256(f"{self._model}\n{text}".encode()).digest() for text in texts]
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._file)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            marks = ",".join("?" * len(keys))
            known = dict(store.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", keys))
            new = {
                key: self._encoder(text).tobytes()
                for key, text in zip(keys, texts, strict=True)
                if key not in known
            }
            store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
        return [np.frombuffer((known | new)[key], np.float32) for key in keys]

    @cached_property
    def _encoder(self) -> Callable[[str], Vector]:
        from services.encoding.encoder import Encoder
        from services.encoding.model_files import encoder_folder

        return Encoder(encoder_folder(self._model))
