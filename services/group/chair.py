"""The rules of a discussion."""

from itertools import dropwhile

from bus.handlers import CancelTimer, Output, Timer
from bus.views import State
from schemas import limits
from schemas.envelope import AnyEvent, B, Event
from schemas.events import groups as events
from schemas.events.messages import NoticePosted
from schemas.events.turns import (
    PASS,
    ReportTo,
    TurnCancelled,
    TurnReported,
    TurnRequested,
    agent_in,
    dialogue_of,
)
from schemas.mentions import handle, mentioned, mentioned_agents
from schemas.wiring import GROUP
from services.views.charters import VERSION, current_charter
from services.views.discussions import DISCUSSIONS, Discussion, advanced

CHAIR = "worker:group"

_MANNERS = (
    f"Speak only if you have something to add, and otherwise answer exactly {PASS}. "
    "Write @user only if you need the person, which pauses the discussion."
)
_CLOSING_WORDS = {
    "rounds": f"The discussion reached its limit of {limits.GROUP_ROUNDS} rounds.",
    "responses": f"The discussion reached its limit of {limits.GROUP_RESPONSES} responses.",
}


class Chair:
    def __init__(self, state: State, event: AnyEvent, conversation: str) -> None:
        state.need(VERSION, (DISCUSSIONS, conversation))
        self._charter, self._event, self._conversation = current_charter(state), event, conversation
        self._known = state.get(DISCUSSIONS, conversation)
        self.outputs: list[Output] = []

    def open(self, request: events.DiscussionRequested) -> None:
        if self._is_under_way:
            self._end("superseded")
        started = events.DiscussionStarted(
            conversation=self._conversation, request=request, order=self._event.id
        )
        self._record(self._event.then(started, CHAIR))
        self._give_floor(1, self._discussion.taking_part)

    def obey(self, command: events.DiscussionCommanded) -> None:
        if not self._is_under_way:
            text = "Nothing is under way here."
        elif command.command == "stop":
            text = "Stopped."
        else:
            text = f"{self._name(self._discussion.speaker)} has the floor, in round {self._discussion.round}."
        self.outputs.append(self._event.then(NoticePosted(conversation=self._conversation, text=text), CHAIR))
        if self._is_under_way and command.command == "stop":
            self._end("stopped")

    def hear(self, report: TurnReported) -> None:
        agent, discussion = agent_in(report.dialogue), self._discussion
        said = report.text if report.ending == "answered" else ""
        is_late = report.to.about != discussion.floor
        if report.ending == "silent" and not is_late:
            self._tell(f"{self._name(agent)} did not answer in time.")
            self._take_floor_back()
        heard = events.MemberHeard(
            conversation=self._conversation,
            agent=agent,
            said_in=self._event.id if said else None,
            named=mentioned_agents(said, self._charter, discussion.request.members),
            late=is_late,
        )
        self._record(self._within(heard))
        if not is_late:
            self._go_on(calls_on_person=bool(mentioned(said, self._persons_names())))

    @property
    def _discussion(self) -> Discussion:
        assert self._known is not None
        return self._known

    @property
    def _is_under_way(self) -> bool:
        return self._known is not None and not self._known.is_over

    def _go_on(self, *, calls_on_person: bool) -> None:
        discussion = self._discussion
        # Only news earns a turn, so a round of passes ends it.
        this_round, next_round = (
            tuple(dropwhile(lambda member: not discussion.unheard[member], members))
            for members in (discussion.then, discussion.taking_part)
        )
        if calls_on_person:
            self._end("person")
        elif not next_round:
            self._end("passes")
        elif discussion.responses >= limits.GROUP_RESPONSES:
            self._end("responses")
        elif this_round:
            self._give_floor(discussion.round, this_round)
        elif discussion.round >= limits.GROUP_ROUNDS:
            self._end("rounds")
        else:
            self._give_floor(discussion.round + 1, next_round)

    def _give_floor(self, round_: int, speakers: tuple[str, ...]) -> None:
        agent, request = speakers[0], self._discussion.request
        unheard = self._discussion.unheard[agent]
        floor = events.FloorGiven(
            conversation=self._conversation, agent=agent, round=round_, then=speakers[1:]
        )
        self._record(self._within(floor))
        dialogue = dialogue_of(agent, self._conversation)
        report_to = ReportTo(queue=GROUP, key=self._conversation, about=self._discussion.floor or "")
        others = ", ".join(f"@{handle(member)}" for member in request.members if member != agent)
        turn = TurnRequested(
            dialogue=dialogue,
            occasion="group",
            text=f"You are in a group chat with {others}. {_MANNERS} New here:",
            inputs=unheard,
            setting=request.setting,
            unverified=request.unverified,
            report_to=report_to,
        )
        silence = self._within(TurnReported(dialogue=dialogue, to=report_to, ending="silent"))
        self.outputs += [
            self._within(turn),
            Timer(self._timer, self._event.time + limits.SILENCE_MS, silence),
        ]

    def _take_floor_back(self) -> None:
        if speaker := self._discussion.speaker:
            cancel = TurnCancelled(
                dialogue=dialogue_of(speaker, self._conversation), about=self._discussion.floor
            )
            self.outputs.append(self._within(cancel))

    def _end(self, why: events.Why) -> None:
        discussion = self._discussion
        self._take_floor_back()
        if why in _CLOSING_WORDS:
            self._tell(_CLOSING_WORDS[why])
        elif why == "passes" and not discussion.responses:
            self._tell("Nobody had anything to add.")
        self._record(
            self._within(
                events.DiscussionEnded(conversation=self._conversation, order=discussion.order, why=why)
            )
        )
        self.outputs.append(CancelTimer(self._timer))

    @property
    def _timer(self) -> str:
        return f"floor:{self._conversation}"

    def _name(self, agent: str | None) -> str:
        return self._charter.name_of(f"agent:{agent}")

    def _persons_names(self) -> dict[str, str]:
        person = self._discussion.person or ""
        name = self._charter.name_of(person)
        return dict.fromkeys(("user", "you", person, name, name.partition(" ")[0]), person)

    def _within(self, data: B) -> Event[B]:
        discussion = self._discussion
        cause = self._event.id if self._event.trail == discussion.trail else discussion.order
        return Event(data, discussion.trail, CHAIR, discussion.person, discussion.audience, cause)

    def _tell(self, text: str) -> None:
        self.outputs.append(self._within(NoticePosted(conversation=self._conversation, text=text)))

    def _record(self, event: Event[events.GroupEvent]) -> None:
        self.outputs.append(event)
        self._known = advanced(self._known, event)
