"""A profile's model and its fallback, as the worker's own charter file gives them."""

import asyncio
import logging
from collections.abc import Mapping

from bus.handlers import Hopeless, Retry
from bus.live import Drafts
from schemas.charter import Endpoint
from schemas.charter_file import LocalCharter
from schemas.events.turns import Reply, Usage
from services.agent.prompt import CHARS_A_TOKEN, Prompt, transcript
from services.agent.providers import Provider, Rejected, Unavailable

PATIENCE_S = 120
"""A person is waiting, so an outage longer than this is reported."""

logger = logging.getLogger(__name__)


class Models:
    def __init__(self, charter: LocalCharter, profile: str, environment: Mapping[str, str]) -> None:
        self._charter, self._profile, self._environment = charter, profile, environment
        self._providers: dict[Endpoint, Provider] = {}

    def prepare(self) -> None:
        """A provider's library takes seconds to load, which no person should wait for."""
        self._loading = asyncio.create_task(self._load())

    async def ask(self, prompt: Prompt, drafts: Drafts | None = None) -> Reply:
        faults: list[Rejected | Unavailable] = []
        for endpoint in self._endpoints():
            try:
                reply = await self._provider(endpoint).ask(prompt, drafts.restart() if drafts else None)
                return reply if reply.usage.input else _with_estimated_usage(prompt, reply)
            except (Rejected, Unavailable) as fault:
                faults.append(fault)
        reason = f"Profile '{self._profile}': " + (
            " Its fallback: ".join(map(str, faults)) or "this worker's charter file gives it no model."
        )
        if waits := [fault.after_s or 0 for fault in faults if isinstance(fault, Unavailable)]:
            if min(waits) > PATIENCE_S:
                raise Hopeless(reason)
            raise Retry(reason, patience_s=PATIENCE_S, after_s=min(waits))
        raise Hopeless(reason)

    async def aclose(self) -> None:
        await self._loading
        for provider in self._providers.values():
            await provider.aclose()

    async def _load(self) -> None:
        for endpoint in self._endpoints()[:1]:
            try:
                await self._provider(endpoint).load()
            except Rejected as fault:
                logger.warning("Profile '%s': %s", self._profile, fault)

    def _endpoints(self) -> tuple[Endpoint, ...]:
        profile = self._charter.current().profiles.get(self._profile)
        return profile.endpoints if profile else ()

    def _provider(self, endpoint: Endpoint) -> Provider:
        if endpoint not in self._providers:
            key = self._environment.get(endpoint.key_variable or "")
            connections = self._charter.current().profiles[self._profile].concurrency
            self._providers[endpoint] = Provider(endpoint, key, connections)
        return self._providers[endpoint]


def _with_estimated_usage(prompt: Prompt, reply: Reply) -> Reply:
    """Some servers report none, and budgets and compaction must hold there too."""
    sent = len(prompt.system) + sum(map(len, transcript(prompt.messages)))
    usage = Usage(input=sent // CHARS_A_TOKEN, output=len(reply.text) // CHARS_A_TOKEN)
    return reply.model_copy(update={"usage": usage})
