"""Vectors from a server that speaks OpenAI's embeddings format."""

from collections.abc import Mapping, Sequence
from functools import cache

import httpx2
import numpy as np
from numpy.typing import NDArray

from schemas.errors import FleetError
from schemas.routing import Routing

TIMEOUT_S = 10
BATCH = 32
"""The most that Text Embeddings Inference takes by default; OpenAI takes more."""
_MAX_CHARS = 1000


def embed(routing: Routing, environment: Mapping[str, str], texts: Sequence[str]) -> NDArray[np.float32]:
    """Unit vectors for at most `BATCH` texts. An error with the reason `unavailable` is worth a retry."""
    key = environment.get(routing.api_key_env or "", "").strip()
    if routing.api_key_env and not (key and key.isascii() and key.isprintable()):
        raise FleetError(f"Set {routing.api_key_env} to the encoder's API key, in .env beside the charter.")
    server = f"The server of {routing.encoder}"
    try:
        reply = _client().post(
            f"{(routing.base_url or '').rstrip('/')}/embeddings",
            json={"model": routing.encoder, "input": [text[:_MAX_CHARS] for text in texts]},
            headers={"Authorization": f"Bearer {key}"} if key else {},
        )
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise FleetError(f"{server} could not be reached, or took too long.", "unavailable") from None
    if reply.status_code in (408, 429) or reply.is_server_error:
        raise FleetError(f"{server} is overloaded or failing (HTTP {reply.status_code}).", "unavailable")
    if not reply.is_success:
        advice = "Check the router's encoder, base_url and api_key_env"
        raise FleetError(f"{server} refused the request (HTTP {reply.status_code}). {advice}.")
    try:
        by_place = {row["index"]: row["embedding"] for row in reply.json()["data"]}
        vectors = np.asarray_chkfinite([by_place[place] for place in range(len(texts))], np.float32)
        with np.errstate(divide="raise", invalid="raise"):
            units: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    except (ValueError, KeyError, TypeError, FloatingPointError):
        raise FleetError(f"{server} gave an answer that could not be read.", "unavailable") from None
    return units


@cache
def _client() -> httpx2.Client:
    return httpx2.Client(timeout=TIMEOUT_S)
