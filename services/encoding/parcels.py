"""Vectors as Redis holds them, and the keys through which the agent process is asked for some."""

from base64 import b64decode, b64encode

import numpy as np
from numpy.typing import NDArray

from bus.keys import Keys

PATIENCE_S = 15

_SCALE = 32_000


def pack(vectors: NDArray[np.float32]) -> str:
    """Two bytes a number: whole ones, which turn back into floats far sooner than half-floats do."""
    return b64encode(np.rint(vectors * _SCALE).astype("<i2").tobytes()).decode()


def unpack(packed: str, rows: int) -> NDArray[np.float32]:
    vectors = np.frombuffer(b64decode(packed), "<i2").astype(np.float32).reshape(rows, -1)
    vectors /= _SCALE
    return vectors


def texts_key(keys: Keys, request: str) -> str:
    return keys.live(f"embeddings:{request}:texts")


def vectors_key(keys: Keys, request: str) -> str:
    return keys.live(f"embeddings:{request}:vectors")
