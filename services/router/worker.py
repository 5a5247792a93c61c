"""What happens to each message: a command, an answer, a follow-up or a new request."""

import asyncio
from collections.abc import Sequence
from typing import Any

from bus.core import Bus
from bus.handlers import Doer, Hopeless, Output, Retry, Worker
from schemas import wiring
from schemas.charter import Charter
from schemas.charter_file import LocalCharter
from schemas.commands import Command, parse_command
from schemas.envelope import AnyEvent, Event, position
from schemas.errors import FleetError
from schemas.events.examples import OwnerSuggested
from schemas.events.handoffs import ChangeRequested
from schemas.events.messages import AgentMissed
from schemas.events.operations import CharterApplied
from schemas.routing import Routing
from services.encoding.encoder import Encoder
from services.encoding.model_files import chosen_folder
from services.hosting import Host
from services.router import commands, embedding, questions, reports, settling
from services.router.case import Case, Request
from services.router.learning import Learner
from services.router.presence import Presence
from services.router.ranking import Ranking
from services.signals import interruptible
from services.views.threads import Thread

_SAME_SUBJECT_MS = 10 * 60_000
_SHORT_CHARS = 300
_ENCODER_PATIENCE_S = 120


async def make(host: Host) -> list[Worker]:
    settings = host.settings
    routing = LocalCharter(settings.fleet).current().router if settings.fleet.exists() else Routing()
    with interruptible():
        encoder = Encoder(chosen_folder(settings, routing))
    return [Doer(wiring.ROUTER, _Router(host.bus, encoder).route, slots=16)]


class _Router:
    def __init__(self, bus: Bus, encoder: Encoder) -> None:
        self._bus, self._encoder = bus, encoder
        self._learner: tuple[object, Learner] | None = None
        self._presence = Presence(bus)

    async def route(self, event: Event[Any]) -> Sequence[Output]:
        if isinstance(event.data, AgentMissed):
            return await self._presence.notice(event)
        if isinstance(event.data, CharterApplied):
            return await self._presence.retire(event)
        if isinstance(event.data, OwnerSuggested):
            return await self._settle(event.data)
        case = await self._bus.read(lambda state: Case.load(state, event))
        if command := parse_command(event.data.text):
            return [await self._obey(command, case)]
        return await self._watched(case, await self._place(case))

    async def _settle(self, suggestion: OwnerSuggested) -> Sequence[Output]:
        request: Request = await self._bus.log.get(suggestion.messages)
        case = await self._bus.read(lambda state: Case.load(state, request[-1]))
        return await self._watched(case, settling.settled(case, request, suggestion))

    async def _watched(self, case: Case, decided: Sequence[Output]) -> Sequence[Output]:
        last = decided[-1] if decided else None
        return (
            [*decided, *await self._presence.second_look(case, last)] if isinstance(last, Event) else decided
        )

    async def _obey(self, command: Command, case: Case) -> AnyEvent:
        if command.name == "owner":
            ranking = await self._rank(case, command.rest) if command.rest else None
            return case.notice(reports.owner(case.charter, ranking))
        if command.name in reports.COMMANDS:
            return case.notice(await reports.answer(self._bus, command, case))
        return await self._bus.read(lambda state: commands.run(state, command, case))

    async def _place(self, case: Case) -> Sequence[Output]:
        event, text = case.event, case.event.data.text
        if case.asking and not (case.thread and case.thread.waiting):
            answer = ChangeRequested(
                handoff=case.asking, verb="comment", note=text, conversation=case.conversation
            )
            return [event.then(answer, event.actor)]
        if case.group:
            return case.discussion(case.group)
        if barred := [agent for agent in case.mentions if not case.may_use(agent)]:
            return [case.not_allowed(barred[0])]
        if case.thread and case.thread.waiting:
            return await self._answer(case, case.thread)
        if thread := case.binding:
            return await self._follow_up(case, thread)
        return _request(case, [event], event.trail, await self._rank(case, text))

    async def _follow_up(self, case: Case, thread: Thread) -> Sequence[Output]:
        event, text, owner = case.event, case.event.data.text, None
        # A comment in a handoff's thread goes there whatever it says, so it is not ranked.
        if thread.agent or event.data.unthreaded:
            ranking = await self._rank(case, text)
            if (owner := ranking.owner) and _changes_subject(case, thread, owner):
                return _request(case, [event], event.trail, ranking)
        if thread.department:
            why = {"how": "follow_up", "comment": text, "addressed": thread.addressed}
            return [case.routed(thread.department, [event], thread.trail, **why)]
        assert thread.agent
        if not case.may_use(thread.agent):
            return [case.not_allowed(thread.agent)]
        return [case.turn(thread.agent, [event], event.trail, owner)]

    async def _answer(self, case: Case, thread: Thread) -> Sequence[Output]:
        waiting, text = await self._bus.log.get(thread.waiting), case.event.data.text
        # While a model is asked, the person has seen no choices.
        if not thread.settling and (owner := questions.picked(case.charter, thread.offered, text)):
            return case.given_to(owner, waiting, thread.trail, "picked", thread.offered)
        if questions.is_number(text):
            return [case.asked(thread.offered, thread.trail, adding=None)]
        # Not an answer, so it says more about the same request.
        request: Request = [*waiting, case.event]
        return _request(
            case, request, thread.trail, await self._rank(case, *(each.data.text for each in request))
        )

    async def _rank(self, case: Case, *texts: str) -> Ranking:
        try:
            rank = await (await self._learner_for(case.charter)).ranker(case.charter, case.changes)
            # A short text is ranked sooner than a thread would wake.
            if rank.embedder.is_local and sum(map(len, texts)) <= _SHORT_CHARS:
                return rank(*texts)
            return await asyncio.to_thread(rank, *texts)
        except FleetError as fault:
            if fault.reason == "unavailable":
                raise Retry(str(fault), patience_s=_ENCODER_PATIENCE_S) from None
            raise Hopeless(str(fault)) from None

    async def _learner_for(self, charter: Charter) -> Learner:
        routing = charter.router
        choice = (routing.base_url, routing.encoder, routing.api_key_env and embedding.key_holder(charter))
        if (before := self._learner) and before[0] == choice:
            return before[1]
        learner = Learner(self._bus, embedding.of_worker(self._bus, charter, self._encoder))
        self._learner = choice, learner
        if before:
            await before[1].aclose()
        return learner


def _changes_subject(case: Case, thread: Thread, owner: str) -> bool:
    """A thread keeps its subject. A DM outlives many, so there a sure owner can start a new request."""
    message = case.event.data
    if not message.unthreaded or message.to in case.charter.agents:
        return False
    is_later = thread.latest is not None and case.event.time - position(thread.latest)[0] > _SAME_SUBJECT_MS
    return is_later or owner not in (thread.agent, thread.department)


def _request(case: Case, request: Request, trail: str, ranking: Ranking) -> Sequence[Output]:
    to, owner, offered = case.event.data.to, ranking.owner, ranking.candidates
    # At the front desk, to call on an agent is to address it.
    to = to or next(iter(case.mentions), None)
    if to and case.may_use(to):
        return [case.chosen(to, trail, "addressed", offered), case.turn(to, request, trail, owner)]
    if to in case.charter.agents and to not in case.charter.departments:
        return [case.not_allowed(to)]
    if owner and not to:
        return case.given_to(owner, request, trail, "sure", offered)
    if owner:
        return [case.routed(owner, request, trail, how="sure", candidates=offered, addressed=to)]
    if to in case.charter.departments:
        return [case.routed(to, request, trail, how="addressed", candidates=offered, addressed=to)]
    return settling.ask_model(case, request, trail, ranking) or [
        case.asked(offered, trail, adding=case.event.id)
    ]
