"""One decision about one dialogue: what is known, and what has been decided so far."""

from bus.handlers import Output
from bus.views import State
from schemas.charter import Profile
from schemas.envelope import AnyEvent, B, Body, Event
from schemas.events.messages import NoticePosted
from schemas.events.turns import Order, agent_in, conversation_in, work_in
from services.views.charters import VERSION, current_charter
from services.views.dialogues import DIALOGUES, OWN_EVENTS, Dialogue, Turn, advanced
from services.views.handoffs import HANDOFFS, is_with_agent

DECIDER = "worker:conversation"


class Scene:
    def __init__(self, state: State, event: AnyEvent, name: str) -> None:
        self.state, self.event, self.name = state, event, name
        self.agent, self.conversation = agent_in(name), conversation_in(name)
        self.work = work_in(self.conversation)
        """The handoff, if this is its workroom."""
        state.need(VERSION, (DIALOGUES, name), *([(HANDOFFS, self.work)] if self.work else ()))
        self.charter = current_charter(state)
        self.dialogue = state.get(DIALOGUES, name) or Dialogue()
        self.outputs: list[Output] = []

    @property
    def actor(self) -> str:
        return f"agent:{self.agent}"

    @property
    def label(self) -> str:
        return self.charter.name_of(self.actor)

    @property
    def profile_name(self) -> str:
        return self.charter.profile_of(self.agent)

    @property
    def profile(self) -> Profile:
        return self.charter.profiles.get(self.profile_name) or Profile()

    @property
    def turn(self) -> Turn:
        assert self.dialogue.turn is not None
        return self.dialogue.turn

    def is_at(self, turn: int) -> bool:
        return self.dialogue.turn is not None and self.dialogue.turn.number == turn

    def work_is_gone(self) -> bool:
        return self.work is not None and not is_with_agent(self.state.get(HANDOFFS, self.work), self.agent)

    def within(self, order: Order, data: B, actor: str = DECIDER) -> Event[B]:
        """A turn's events are on its trail and for its person, whoever set them off."""
        cause = self.event.id if self.event.trail == order.trail else order.id
        return Event(data, order.trail, actor, order.person, order.audience, cause)

    def record(self, data: Body, actor: str = DECIDER, order: Order | None = None) -> None:
        self.outputs.append(self.within(order or self.turn.order, data, actor))
        if isinstance(data, OWN_EVENTS):
            self.dialogue = advanced(self.dialogue, data)

    def tell(self, text: str, about: str | None = None) -> None:
        """A notice for those whom the turn is for."""
        self.record(NoticePosted(conversation=self.conversation, text=text, approval=about))

    def answer(self, text: str, conversation: str | None = None) -> None:
        """A notice for whoever sent the input."""
        notice = NoticePosted(conversation=conversation or self.conversation, text=text)
        self.outputs.append(self.event.then(notice, DECIDER))
