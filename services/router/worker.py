"""What happens to each message: a command, an answer, a follow-up or a new request."""

import asyncio
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from bus.core import Bus
from bus.handlers import Doer
from bus.views import State
from schemas import wiring
from schemas.charter import Charter
from schemas.envelope import AnyEvent, Event
from schemas.events.messages import Candidate, MessageReceived, MessageRouted, QuestionAsked, Said
from services.router import commands, questions
from services.router.commands import ROUTER
from services.router.encoder import Encoder
from services.router.ranking import Ranker, Ranking
from services.views.charters import CURRENT, current_charter
from services.views.handoffs import LATEST_IN, find
from services.views.threads import THREADS, Thread

_TITLE_CHARS = 100


def worker(bus: Bus, encoder: Encoder) -> Doer:
    return Doer(wiring.ROUTER, _Router(bus, encoder).route, slots=16)


@dataclass(frozen=True)
class _Case:
    """A message, with what is known of its conversation."""

    event: Event[MessageReceived]
    charter: Charter
    thread: Thread | None

    @classmethod
    def load(cls, state: State, event: Event[MessageReceived]) -> "_Case":
        conversation = event.data.conversation
        state.need((CURRENT, "version"), (THREADS, conversation))
        charter, thread = current_charter(state), state.get(THREADS, conversation)
        if thread and thread.department:
            # The binding holds from the router's own commit, before the handoff exists, until that ends.
            handoff = find(state, LATEST_IN, conversation)
            opened = handoff if handoff and handoff.trail == thread.trail else None
            if not (opened.is_open if opened else thread.department in charter.departments):
                thread = None
        return cls(event, charter, thread)

    def routed(self, department: str, request: list[Event[Any]], trail: str, **why: Any) -> AnyEvent:
        text = " ".join(request[0].data.text[: 10 * _TITLE_CHARS].split())
        # `shorten` leaves nothing of a text whose first word is too long.
        title = max(shorten(text, _TITLE_CHARS, placeholder="…"), text[: _TITLE_CHARS // 2], key=len)
        data = MessageRouted(
            conversation=self.event.data.conversation,
            department=department,
            messages=tuple(message.id for message in request),
            title=title,
            requester=self.event.actor,
            charter=self.charter.version,
            **why,
        )
        audience = (*self.event.audience, f"department:{department}")
        return self.event.then(data, ROUTER, trail=trail, audience=audience)

    def asked(self, offered: tuple[Candidate, ...], trail: str, adding: str | None) -> AnyEvent:
        text = questions.question(self.charter, offered)
        data = QuestionAsked(
            conversation=self.event.data.conversation, text=text, candidates=offered, message=adding
        )
        return self.event.then(data, ROUTER, trail=trail)


class _Router:
    def __init__(self, bus: Bus, encoder: Encoder) -> None:
        self._bus, self._encoder = bus, encoder
        self._ranker: tuple[str, Ranker] | None = None
        self._building = asyncio.Lock()

    async def route(self, event: Event[MessageReceived]) -> list[AnyEvent]:
        case = await self._bus.read(lambda state: _Case.load(state, event))
        message, thread = event.data, case.thread
        if command := commands.parse(message.text):
            return [commands.run(command, event, thread)]
        if thread and thread.waiting:
            return [await self._answer(case, thread)]
        if thread and thread.department and message.to in (None, thread.addressed, thread.department):
            why = {"how": "follow_up", "comment": message.text, "addressed": thread.addressed}
            return [case.routed(thread.department, [event], thread.trail, **why)]
        return [await self._request(case, [event], event.trail)]

    async def _answer(self, case: _Case, thread: Thread) -> AnyEvent:
        waiting, text = await self._bus.log.get(thread.waiting), case.event.data.text
        if department := questions.picked(case.charter, thread.offered, text):
            return case.routed(department, waiting, thread.trail, how="picked", candidates=thread.offered)
        if questions.is_number(text):
            return case.asked(thread.offered, thread.trail, adding=None)
        # Not an answer, so it says more about the same request.
        return await self._request(case, [*waiting, case.event], thread.trail)

    async def _request(self, case: _Case, request: list[Event[Any]], trail: str) -> AnyEvent:
        text = "\n".join(message.data.text for message in request if isinstance(message.data, Said))
        ranking, to = await self._rank(case.charter, text), case.event.data.to
        why = {"candidates": ranking.candidates, "addressed": to}
        if ranking.owner:
            return case.routed(ranking.owner, request, trail, how="sure", **why)
        if to in case.charter.departments:
            return case.routed(to, request, trail, how="addressed", **why)
        return case.asked(ranking.candidates, trail, adding=case.event.id)

    async def _rank(self, charter: Charter, text: str) -> Ranking:
        async with self._building:
            if self._ranker is None or self._ranker[0] != charter.version:
                self._ranker = charter.version, await asyncio.to_thread(Ranker, charter, self._encoder)
            rank = self._ranker[1]
        return await asyncio.to_thread(rank, text)
