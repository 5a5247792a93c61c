"""Whatever is asked, by whomever and in whichever order, the rules hold."""

from collections import Counter

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.handlers import CancelTimer, Timer
from bus.views import Folds, State
from schemas import limits
from schemas.charter import Charter
from schemas.envelope import Event
from schemas.events.handoffs import (
    VERBS,
    ChangeRequested,
    HandoffEvent,
    HandoffRequested,
)
from schemas.events.operations import CharterSubmitted
from schemas.wiring import RECIPIENTS
from services.handoff import decide
from services.views import VIEWS
from services.views.handoffs import COUNTS, HANDOFFS

CHARTER = Charter.model_validate(
    yaml.safe_load("""
people: {ann: {}, bob: {}, cat: {}, out: {}}
departments:
  a: {owns: a, members: ann, initial_status: ready, sla: 1h, escalates_to: [b, c]}
  b: {owns: b, members: bob, sla: 2h, escalates_to: a}
  c: {owns: c, members: cat, initial_status: ready, handoff: delegate}
""")
)
MEMBER = {"a": "ann", "b": "bob", "c": "cat"}
OPEN = {"blocked", "ready", "running", "returned"}
STARTS = {"blocked", "ready"}
STEPS = {
    "approved": ({"blocked"}, {"ready"}),
    "rejected": ({"blocked"}, {"rejected"}),
    "claimed": ({"ready"}, {"running"}),
    "completed": ({"ready", "running"}, {"returned", "done"}),
    "closed": ({"returned"}, {"done"}),
    "cancelled": (OPEN, {"cancelled"}),
    "reassigned": (OPEN, STARTS),
    "escalated": (OPEN - {"returned"}, STARTS),
    "reopened": ({"done", "rejected", "cancelled"}, STARTS),
}
NEXT = {"blocked": "approve", "ready": "claim", "running": "complete", "returned": "close"}
FOLD = Folds(VIEWS, RECIPIENTS)

departments = st.sampled_from("abc")
actors = st.sampled_from(["operator"] * 4 + ["ann", "bob", "cat", "out", "agent:a", "agent:b"])
openings = st.builds(
    HandoffRequested,
    to=departments,
    title=st.just("A request"),
    origin=st.none() | departments,
    ticket_id=st.sampled_from([None, "T-1", "t-1"]),
    text=st.just(""),
    parent=st.none(),
    conversation=st.none(),
)
changes = st.sampled_from(
    [
        ChangeRequested(handoff=f"H-{n}", verb=verb, note="Because", to=to)
        for n in (1, 1, 2, 3)
        for verb in VERBS
        for to in "abc"
    ]
)
# A fired timer may wait in the queue while other requests overtake it.
clock = st.sampled_from(["fire", "deliver"])
# Blind changes seldom get far, so some ask for the very step that a handoff waits for.
next_steps = st.integers(1, 3).map("H-{}".format)
actions = st.lists(clock | st.tuples(actors, openings | changes | next_steps), min_size=40)


class Writer:
    """The decider and its views, with a list for a log."""

    def __init__(self):
        self.state, self.log, self.timers, self.now = State(complete=True), [], {}, 0
        submitted = CharterSubmitted(
            version=CHARTER.version, charter=CHARTER.model_dump(exclude_defaults=True)
        )
        self.take(Event(submitted, "T-0", "operator"))

    def take(self, event):
        self._append(event)
        outputs = decide(self.state, event)
        for output in outputs:
            if isinstance(output, Timer):
                self.timers[output.name] = output
            elif isinstance(output, CancelTimer):
                self.timers.pop(output.name, None)
            else:
                self._append(output)
        return [output for output in outputs if isinstance(output, Event)]

    def fire(self):
        timer = self.timers.pop(min(self.timers, key=lambda name: self.timers[name].due))
        self.now = max(self.now, timer.due)
        return timer.event

    def handoffs(self):
        return {name: each for (table, name), each in self.state.records.items() if table == HANDOFFS}

    def _append(self, event):
        self.now += 1
        event.id = f"{self.now}-0"
        self.log.append(event)
        FOLD(self.state, event)
        self.state.keep()


def check_step(event, before, after):
    step, actor = event.data.type.removeprefix("handoff."), event.actor
    if step != "opened":
        sources, targets = STEPS.get(step, (OPEN, {before.status}))
        assert before.status in sources
        assert after.status in targets
    if step in ("opened", "reassigned", "escalated", "reopened") and after.status == "ready":
        assert CHARTER.departments[after.to].initial_status == "ready"
        assert after.chain.count(after.to) == 1
        assert len(after.chain) - 1 <= limits.HOPS
    if step in ("approved", "rejected"):
        assert actor in ("operator", MEMBER[before.to])
    if step in ("claimed", "completed"):
        assert actor in ("operator", MEMBER[before.to], f"agent:{before.to}")
    if step == "completed":
        assert (after.status == "returned") == (before.origin is not None and before.to != "c")
    if step == "closed":
        assert actor in ("operator", MEMBER[before.origin], f"agent:{before.origin}")
    if step in ("escalated", "stalled"):
        assert before.reminded
    if step in ("reminded", "escalated", "stalled"):
        assert event.data.at >= before.deadline


def check_whole(writer, fired):
    handoffs = writer.handoffs()
    open_ones = [each for each in handoffs.values() if each.status in OPEN]
    assert list(handoffs) == [f"H-{n + 1}" for n in range(len(handoffs))]
    assert all(each.to != each.origin for each in handoffs.values())
    tickets = [(each.origin, each.to) for each in open_ones if each.ticket_id]
    assert len(tickets) == len(set(tickets))
    busy = Counter(name for each in open_ones for name in (each.to, each.origin))
    assert all((writer.state.get(COUNTS, f"open:{name}") or 0) == busy[name] for name in "abc")
    set_timers = {(timer.event.data.handoff, timer.due) for timer in writer.timers.values()}
    deadlines = {(each.id, each.deadline) for each in handoffs.values() if each.deadline}
    assert set_timers == deadlines - {(event.data.handoff, event.data.deadline) for event in fired}


@settings(max_examples=100)
@given(actions)
def test_the_rules_hold_in_any_order_of_requests_and_deadlines(actions):
    writer, fired = Writer(), []

    for action in actions:
        before = writer.handoffs()
        if action == "fire":
            fired += [writer.fire()] if writer.timers else []
            continue
        if action == "deliver":
            outcomes = writer.take(fired.pop(0)) if fired else []
        else:
            actor, request = action
            if isinstance(request, str):
                status = before[request].status if request in before else None
                request = ChangeRequested(handoff=request, verb=NEXT.get(status, "reopen"))
            outcomes = writer.take(Event(request, f"T-{writer.now}", actor, None if ":" in actor else actor))
            assert len(outcomes) == 1
        for outcome in outcomes:
            if isinstance(outcome.data, HandoffEvent):
                name = outcome.data.handoff
                check_step(outcome, before.get(name), writer.handoffs()[name])
            else:
                assert writer.handoffs() == before
        check_whole(writer, fired)
