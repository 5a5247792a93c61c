"""Who is told of each event, and in which words. Code writes these from the committed event."""

from collections.abc import Iterator

from bus.views import State
from schemas.envelope import AnyEvent
from schemas.events import handoffs as events
from schemas.events.chat import is_in_chat
from schemas.events.handoffs import HandoffEvent, Hold
from schemas.events.messages import NoticePosted, direct_line, inbox_notice
from schemas.events.tools import ToolFinished
from schemas.events.turns import is_unattended
from services.views.access import is_agent, own_audience
from services.views.charters import CURRENT, current_charter
from services.views.handoffs import HANDOFFS, Handoff
from services.views.places import LINKS, SUBJECTS, name_of

ACTOR = "worker:notifier"

_WAITING: dict[Hold | None, str] = {
    None: "ready to be worked on",
    "approval": "waiting for approval",
    "not_allowed": "waiting for approval, since the requester may not use its agent",
    "loop": "waiting for approval, since the work has come round in a loop",
    "hop_limit": "waiting for approval, since the work has been passed on too many times",
    "agent_gave_up": "waiting for a person, since its agent did not finish",
}
_ARRIVALS = (events.HandoffOpened, events.HandoffMoved, events.HandoffReopened, events.HandoffGivenUp)
# The owner is not told of its own steps, or that returned work was closed.
_UNANNOUNCED = (
    events.HandoffApproved,
    events.HandoffRejected,
    events.HandoffClaimed,
    events.HandoffCompleted,
    events.HandoffClosed,
)


def of(state: State, event: AnyEvent) -> list[AnyEvent]:
    match data := event.data:
        case events.HandoffRefused(conversation=str(conversation)):
            return [event.then(NoticePosted(conversation=conversation, text=data.sentence), ACTOR)]
        case events.HandoffRepeated(conversation=str(conversation)):
            text = f"That is already open as {data.handoff}."
            return [
                event.then(NoticePosted(conversation=conversation, text=text, handoff=data.handoff), ACTOR)
            ]
        case HandoffEvent():
            state.need((CURRENT, "version"), (HANDOFFS, data.handoff))
            handoff = state.get(HANDOFFS, data.handoff)
            assert handoff is not None
            return list(_News(state, handoff, event, data).notices())
        case _:
            raise TypeError(data.type)


def of_failure(event: AnyEvent, failed: AnyEvent) -> list[AnyEvent]:
    if call := getattr(failed.data, "call", None):
        return [
            event.then(
                ToolFinished(call=call, result="error", text="The fleet could not handle that."), ACTOR
            )
        ]
    if not (conversation := getattr(failed.data, "conversation", None)):
        return []
    text = "Sorry, that could not be handled. It is kept, and whoever runs the fleet can retry it."
    return [event.then(NoticePosted(conversation=conversation, text=text), ACTOR)]


class _News:
    def __init__(self, state: State, handoff: Handoff, event: AnyEvent, data: HandoffEvent) -> None:
        self._state, self._handoff, self._event, self._data = state, handoff, event, data
        self._charter = current_charter(state)

    def notices(self) -> Iterator[AnyEvent]:
        data, handoff = self._data, self._handoff
        if isinstance(data, events.HandoffReminded):
            yield self._to_department(data.to, self._headline())
            return
        if isinstance(data, events.HandoffClaimed) and data.automatic:
            return
        if handoff.conversation and not is_unattended(handoff.conversation):
            yield self._to_person(handoff.conversation, handoff.requester)
        elif not (handoff.conversation or is_agent(handoff.requester)) and getattr(data, "question", False):
            yield self._to_person(direct_line(handoff.requester), handoff.requester)
        if data.conversation and data.conversation != handoff.conversation and not self._is_news_there():
            yield self._to_person(data.conversation, self._event.actor)
        if handoff.origin and not isinstance(data, events.HandoffClaimed | events.HandoffClosed):
            yield self._to_department(handoff.origin, self._headline())
        if isinstance(data, _ARRIVALS):
            yield self._to_department(data.to, self._new_work())
        elif not isinstance(data, _UNANNOUNCED):
            yield self._to_department(data.to, self._headline())
        if isinstance(data, events.HandoffMoved):
            yield self._to_department(data.previous, self._headline())

    def _is_news_there(self) -> bool:
        """The step was taken in the thread where a department is told of it, so it needs no receipt."""
        data = self._data
        is_its_thread = self._state.get(SUBJECTS, data.conversation or "") == data.handoff
        return is_its_thread and not isinstance(data, _UNANNOUNCED)

    def _sentence(self) -> str:
        data, label = self._data, self._charter.label
        name, owner, who = data.handoff, label(data.to), self._name_of(self._event.actor)
        match data:
            case events.HandoffOpened():
                return f"Handed to {owner} as {name}, {_WAITING[data.hold]}."
            case events.HandoffReassigned():
                moved = f"{name} was moved from {label(data.previous)} to {owner} by {who}"
                return f"{moved}, and is {_WAITING[data.hold]}."
            case events.HandoffEscalated():
                overdue = f"{name} was overdue with {label(data.previous)}"
                return f"{overdue}, so it went to {owner}, {_WAITING[data.hold]}."
            case events.HandoffReopened():
                return f"{name} was reopened by {who}, and is with {owner}, {_WAITING[data.hold]}."
            case events.HandoffCompleted(status="returned"):
                asker = label(self._handoff.origin or "")
                return f"{name} was completed by {who}, and is back with {asker} to close."
            case events.HandoffGivenUp():
                return f"{name} is with {owner}, {_WAITING[data.hold]}."
            case events.HandoffCommented(question=True):
                return f"{who} needs more for {name}. Answer here, or with: /comment {name} ANSWER"
            case events.HandoffCommented():
                return f"{name} has a comment from {who}."
            case events.HandoffReminded():
                return f"{name} is overdue with {owner}."
            case events.HandoffStalled():
                return f"{name} is still overdue with {owner}, and has no department left to escalate to."
            case _:
                return f"{name} was {data.type.removeprefix('handoff.')} by {who}."

    def _noted(self, *lines: str) -> str:
        label = "Resolution: " if isinstance(self._data, events.HandoffCompleted) else ""
        return "\n".join([*lines, label + self._data.note] if self._data.note else lines)

    def _headline(self) -> str:
        return self._noted(self._sentence(), f"Request: {self._handoff.title}")

    def _new_work(self) -> str:
        data, handoff, charter = self._data, self._handoff, self._charter
        asker = charter.label(handoff.origin) if handoff.origin else self._name_of(handoff.requester)
        lines = [f"{handoff.id} from {asker}, {_WAITING[data.hold]}: {handoff.title}"]
        lines += [] if isinstance(data, events.HandoffOpened | events.HandoffGivenUp) else [self._sentence()]
        lines += [f"Ticket: {handoff.ticket_url or handoff.ticket_id}"] if handoff.ticket_id else []
        lines += [f"Intake: {rule}" for rule in getattr(data, "intake", handoff.intake)]
        if is_in_chat(asked_in := handoff.conversation or ""):
            lines += [f"Asked at: {self._state.get(LINKS, asked_in)}"]
        approve = "/approve" if charter.platforms.accounts else "fleetbus handoff approve"
        lines += [f"To decide: {approve} {handoff.id} (or reject)"] if data.hold else []
        return self._noted(*lines)

    def _name_of(self, actor: str) -> str:
        return name_of(self._state, self._charter, actor)

    def _to_person(self, conversation: str, reader: str) -> AnyEvent:
        data = self._data
        own_comment = isinstance(data, events.HandoffCommented) and conversation == data.conversation
        text = f"Added to {data.handoff}." if own_comment else self._noted(self._sentence())
        notice = NoticePosted(conversation=conversation, text=text, handoff=data.handoff, status=data.status)
        return self._event.then(notice, ACTOR, audience=own_audience(reader))

    def _to_department(self, name: str, text: str) -> AnyEvent:
        notice = inbox_notice(self._charter, name, text, self._data.handoff, self._data.status)
        if isinstance(self._data, events.HandoffCommented):
            where = f"To read it, send me this in a direct message: /trail {self._data.handoff}"
            notice = notice.model_copy(update={"in_public": f"{self._sentence()} {where}"})
        return self._event.then(notice, ACTOR, audience=(f"department:{name}",))
