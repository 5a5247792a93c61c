"""Vectors as Redis holds them, and the keys through which the agent process is asked for some."""

from base64 import b64decode, b64encode

import numpy as np
from numpy.typing import NDArray

from bus.keys import Keys

PATIENCE_S = 15


def pack(vector: NDArray[np.float32]) -> str:
    return b64encode(vector.astype("<f2").tobytes()).decode()


def unpack(packed: str) -> NDArray[np.float16]:
    return np.frombuffer(b64decode(packed), "<f2")


def texts_key(keys: Keys, request: str) -> str:
    return keys.live(f"embeddings:{request}:texts")


def vectors_key(keys: Keys, request: str) -> str:
    return keys.live(f"embeddings:{request}:vectors")
