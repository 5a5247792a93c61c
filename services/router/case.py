"""A message, what is known of its conversation, and the events that can come of it."""

from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any, Literal

from bus.views import State
from schemas import limits
from schemas.charter import Charter
from schemas.envelope import AnyEvent, Event
from schemas.events.groups import DiscussionRequested
from schemas.events.messages import (
    AgentChosen,
    Candidate,
    MessageReceived,
    MessageRouted,
    NoticePosted,
    QuestionAsked,
)
from schemas.events.turns import Setting, TurnRequested, dialogue_of
from schemas.mentions import mentioned_agents
from services.router import questions
from services.views.charters import VERSION, current_charter
from services.views.examples import ANY, CHANGES, cells_of, id_of
from services.views.handoffs import ASKING_IN, LATEST_IN, find
from services.views.threads import THREADS, Thread

ROUTER = "worker:router"

_TITLE_CHARS = 100

Request = list[Event[Any]]
"""The messages that make up one request."""


@dataclass(frozen=True)
class Case:
    event: Event[MessageReceived]
    charter: Charter
    thread: Thread | None
    asking: str | None
    """The handoff whose agent waits for this person's answer here."""
    changes: int
    """How often the examples have changed."""

    @classmethod
    def load(cls, state: State, event: Event[MessageReceived]) -> "Case":
        conversation = event.data.conversation
        cells = VERSION, (THREADS, conversation), (ASKING_IN, conversation), (CHANGES, ANY)
        # The examples view will look for an earlier guess, and this spares it a round trip.
        state.need(*cells, *cells_of(id_of(event.id)))
        charter = current_charter(state)
        thread = _standing_thread(state, charter, conversation)
        return cls(
            event, charter, thread, _asking(state, charter, event, thread), state.get(CHANGES, ANY) or 0
        )

    @property
    def conversation(self) -> str:
        return self.event.data.conversation

    @property
    def setting(self) -> Setting:
        return Setting(room=self.event.data.room, open=self.event.data.open_room)

    @property
    def binding(self) -> Thread | None:
        """Where the conversation is, unless this message is addressed elsewhere."""
        thread = self.thread
        stays = thread and self.event.data.to in (None, thread.addressed, thread.department, thread.agent)
        return thread if stays else None

    @property
    def agent(self) -> str | None:
        """The agent that the person is talking to."""
        to = self.event.data.to
        agent = to if to in self.charter.agents else self.binding.agent if self.binding else None
        return agent if agent in self.charter.agents else None

    @property
    def group(self) -> str | None:
        to = self.event.data.to or (self.binding.agent if self.binding else None)
        return to if to and _is_group(self.charter, to) else None

    @property
    def mentions(self) -> tuple[str, ...]:
        return mentioned_agents(self.event.data.text, self.charter)

    def may_use(self, agent: str | None) -> bool:
        charter = self.charter
        return agent in charter.agents and charter.may_use(self.event.person, charter.profile_of(agent))

    def notice(self, text: str) -> AnyEvent:
        return self.event.then(NoticePosted(conversation=self.conversation, text=text), ROUTER)

    def not_allowed(self, agent: str) -> AnyEvent:
        return self.notice(
            f"You may not use {self.charter.name_of(f'agent:{agent}')}. An admin can allow it."
        )

    def routed(self, department: str, request: Request, trail: str, **why: Any) -> AnyEvent:
        data = MessageRouted(
            conversation=self.conversation,
            department=department,
            messages=tuple(message.id for message in request),
            title=_title(request),
            requester=self.event.actor,
            charter=self.charter.version,
            **why,
        )
        audience = (*self.event.audience, f"department:{department}")
        return self.event.then(data, ROUTER, trail=trail, audience=audience)

    def chosen(
        self,
        agent: str,
        trail: str,
        how: Literal["sure", "picked", "addressed"],
        offered: tuple[Candidate, ...],
    ) -> AnyEvent:
        data = AgentChosen(
            conversation=self.conversation,
            agent=agent,
            how=how,
            charter=self.charter.version,
            addressed=self.event.data.to,
            candidates=offered,
        )
        return self.event.then(data, ROUTER, trail=trail)

    def given_to(
        self,
        owner: str,
        request: Request,
        trail: str,
        how: Literal["sure", "picked"],
        offered: tuple[Candidate, ...],
    ) -> list[AnyEvent]:
        """A turn if the person may use the owner's agent, and otherwise a handoff."""
        if self.may_use(owner):
            return [self.chosen(owner, trail, how, offered), self.turn(owner, request, trail)]
        return [self.routed(owner, request, trail, how=how, candidates=offered)]

    def turn(self, agent: str, request: Request, trail: str, owner: str | None = None) -> AnyEvent:
        data = TurnRequested(
            dialogue=dialogue_of(agent, self.conversation),
            occasion="message",
            inputs=tuple(each for message in request for each in (*message.data.background, message.id)),
            title=_title(request),
            hint=owner if owner != agent else None,
            setting=self.setting,
            mentions=self.mentions,
            live=self.event.data.live,
            unverified=any(message.data.unverified for message in request),
        )
        return self.event.then(data, ROUTER, trail=trail)

    def discussion(self, group: str) -> list[AnyEvent]:
        message = self.event.data
        members = tuple(each for each in self.charter.members_of(group) if each in self.charter.agents)
        if len(members) not in limits.GROUP_SIZES:
            return [self.notice(f"The group '{group}' has fewer than two agents in service.")]
        if barred := [member for member in members if not self.may_use(member)]:
            return [self.not_allowed(barred[0])]
        data = DiscussionRequested(
            conversation=self.conversation,
            members=members,
            named=mentioned_agents(message.text, self.charter, members),
            inputs=(*message.background, self.event.id),
            setting=self.setting,
            unverified=message.unverified,
        )
        return [self.chosen(group, self.event.trail, "addressed", ()), self.event.then(data, ROUTER)]

    def asked(self, offered: tuple[Candidate, ...], trail: str, adding: str | None) -> AnyEvent:
        text = questions.question(self.charter, offered)
        data = QuestionAsked(conversation=self.conversation, text=text, candidates=offered, message=adding)
        return self.event.then(data, ROUTER, trail=trail)


def _standing_thread(state: State, charter: Charter, conversation: str) -> Thread | None:
    """None once its handoff has ended, or whoever had it has left the charter."""
    thread = state.get(THREADS, conversation)
    if thread and thread.department:
        handoff = find(state, LATEST_IN, conversation)
        if handoff and handoff.trail == thread.trail:
            return replace(thread, department=handoff.to) if handoff.is_open else None
        # The binding holds from the router's own commit, before the handoff exists.
        return thread if thread.department in charter.departments else None
    if thread and thread.agent:
        return thread if thread.agent in charter.agents or _is_group(charter, thread.agent) else None
    return thread


def _asking(
    state: State, charter: Charter, event: Event[MessageReceived], thread: Thread | None
) -> str | None:
    message = event.data
    handoff = find(state, ASKING_IN, message.conversation)
    if not (handoff and handoff.asking and handoff.requester == event.actor):
        return None
    # What is addressed to someone else is no answer, and must not reach the handoff's departments.
    here = {None, handoff.to, *((thread.addressed, thread.agent) if thread else ())}
    return handoff.id if here.issuperset([message.to, *mentioned_agents(message.text, charter)]) else None


def _is_group(charter: Charter, name: str) -> bool:
    return name in charter.groups or "," in name


def _title(request: Request) -> str:
    text = " ".join(request[0].data.text[: 10 * _TITLE_CHARS].split())
    if len(text) <= _TITLE_CHARS:
        return text
    # `shorten` leaves nothing of a text whose first word is too long.
    return max(shorten(text, _TITLE_CHARS, placeholder="…"), text[: _TITLE_CHARS // 2] + "…", key=len)
