"""The encoder that the charter chooses, behind one face."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from bus.core import Bus
from schemas.charter import Charter
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events.examples import EmbeddingsMade, EmbeddingsRequested
from schemas.routing import Routing
from services.desk.caller import new_trail
from services.encoding import parcels
from services.router.case import ROUTER

if TYPE_CHECKING:
    from services.encoding.encoder import Encoder

Matrix = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Matrix]


@dataclass(frozen=True)
class Embedder:
    name: str
    encode: Encode
    """It blocks, and gives a unit vector for each of one or more texts."""
    covers: Callable[[str, Container[str]], bool] = lambda *_: True
    is_local: bool = False


def local(encoder: "Encoder") -> Embedder:
    def encode(texts: Sequence[str]) -> Matrix:
        return np.stack([encoder(text) for text in texts])

    return Embedder(encoder.digest, encode, encoder.vocabulary.covers, is_local=True)


def hosted(routing: Routing, environment: Mapping[str, str]) -> Embedder:
    from services.encoding.hosted import embed

    return _in_batches(routing, partial(embed, routing, environment))


def of_worker(bus: Bus, charter: Charter, encoder: "Encoder") -> Embedder:
    """The router's process holds no secret, so what needs a key is asked of the agent process."""
    if not charter.router.base_url:
        return local(encoder)
    if not charter.router.api_key_env:
        return hosted(charter.router, {})
    loop = asyncio.get_running_loop()
    return _in_batches(
        charter.router,
        lambda texts: asyncio.run_coroutine_threadsafe(_ask_agent(bus, charter, texts), loop).result(),
    )


def key_holder(charter: Charter) -> str:
    if not charter.agents:
        advice = "Give a profile a 'model', or use an encoder that needs no key"
        raise FleetError(f"The encoder's key is held by the agent process, and there is no agent. {advice}.")
    return charter.profile_of(next(iter(charter.agents)))


def _in_batches(routing: Routing, encode: Encode) -> Embedder:
    from services.encoding.hosted import BATCH

    name = hashlib.sha256(f"{routing.base_url} {routing.encoder}".encode()).hexdigest()[:16]
    return Embedder(
        name, lambda texts: np.vstack([encode(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)])
    )


async def _ask_agent(bus: Bus, charter: Charter, texts: Sequence[str]) -> Matrix:
    request = EmbeddingsRequested(profile=key_holder(charter), request=secrets.token_hex(12))
    await bus.redis.set(parcels.texts_key(bus.keys, request.request), to_json(texts), ex=parcels.PATIENCE_S)
    asked = await bus.publish(Event(request, new_trail(), ROUTER), once=f"embeddings:{request.request}")
    outcome = await bus.log.outcome(asked, parcels.PATIENCE_S)
    if outcome and isinstance(outcome.data, EmbeddingsMade) and outcome.data.failure:
        raise FleetError(outcome.data.failure, outcome.data.reason)
    packed: Any = await bus.redis.getdel(parcels.vectors_key(bus.keys, request.request))
    if not packed:
        raise FleetError("No agent worker fetched the request's vector in time.", "unavailable")
    return parcels.unpack(packed, len(texts))
