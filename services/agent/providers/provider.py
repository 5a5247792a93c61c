"""A model whose library is loaded only when it is needed."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from schemas.charter import Endpoint
from schemas.events.turns import Reply
from services.agent.prompt import Prompt
from services.agent.providers.errors import Rejected

if TYPE_CHECKING:
    from services.agent.providers.client import Client


class Provider:
    """One model behind one key, with at most `connections` calls on the wire."""

    def __init__(self, endpoint: Endpoint, key: str | None, connections: int) -> None:
        self._endpoint = endpoint
        self._key = (key or "").strip()
        self._connections = connections
        self._client: Client | None = None
        self._loading = asyncio.Lock()

    async def ask(self, prompt: Prompt, on_text: Callable[[str], None] | None = None) -> Reply:
        """One request, never repeated. It raises `Overflow`, `Unavailable` or `Rejected`.

        A reply that was cut off or refused has no calls, since their arguments may be incomplete.
        """
        client = self._client or await self.load()
        return await client.ask(prompt, on_text)

    async def load(self) -> "Client":
        """Spares the first call the seconds that imports take. A thread runs them, so leases stay alive."""
        self._check_key()
        async with self._loading:
            self._client = self._client or await asyncio.to_thread(self._new_client)
        return self._client

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    def _new_client(self) -> "Client":
        from services.agent.providers.client import Client

        return Client(self._endpoint, self._key, self._connections)

    def _check_key(self) -> None:
        variable = self._endpoint.key_variable
        if variable and not self._key:
            raise Rejected(f"Set {variable} to its API key, in .env beside the charter.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise Rejected(f"The key in {variable} holds characters that no key has. Copy it again.")
