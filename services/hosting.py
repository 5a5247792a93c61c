"""What a worker is made from."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Protocol

from bus.core import Bus
from schemas.settings import Settings


class Secrets(Protocol):
    """Each is made on first use, so only a worker that needs one should ask."""

    @property
    def operator_token(self) -> str: ...

    @property
    def webhook_secret(self) -> str: ...


@dataclass(frozen=True)
class Host:
    bus: Bus
    settings: Settings
    environment: Mapping[str, str]
    secrets: Secrets
    resources: AsyncExitStack
    """It is closed once the workers have drained."""
    departments: Sequence[str]
    """Whose agents to serve; with none, all."""
