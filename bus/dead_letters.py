"""Entries that could not succeed, kept until a person retries or drops them."""

from typing import TYPE_CHECKING

from bus.codec import Entry
from bus.views import State, Table, View
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events.operations import LetterSettled, WorkDropped, WorkFailed, WorkRetried

if TYPE_CHECKING:
    from bus.core import Bus

LETTERS = Table("dead-letters", WorkFailed)
_SETTLED = Table("dead-letters:settled", int)
"""How often each has been retried: one that fails again is a new letter under the same id."""


def letter_id(letter: WorkFailed | LetterSettled) -> str:
    return f"{letter.event}@{letter.queue}"


def _evolve(state: State, event: Event[WorkFailed | LetterSettled]) -> None:
    name = letter_id(event.data)
    if isinstance(event.data, WorkFailed):
        state.put(LETTERS, name, event.data)
    else:
        state.put(LETTERS, name, None)
        state.put(_SETTLED, name, (state.get(_SETTLED, name) or 0) + 1)


VIEW = View((WorkFailed, LetterSettled), _evolve)


def find(state: State, name: str) -> WorkFailed:
    state.need((LETTERS, name), (_SETTLED, name))
    if letter := state.get(LETTERS, name):
        return letter
    raise FleetError(f"There is no dead letter '{name}'. See them with: fleetbus dlq list", "unknown")


async def settle(bus: "Bus", name: str, actor: str, *, retry: bool) -> None:
    """A retried entry joins the end of its key's line."""
    # The count is read before the letter, so two people who settle one letter use one dedupe key.
    round_ = await bus.get(_SETTLED, name) or 0
    letter = await bus.read(lambda state: find(state, name))
    (stored,) = await bus.log.stored([letter.event])
    data = (WorkRetried if retry else WorkDropped)(queue=letter.queue, key=letter.key, event=letter.event)
    try:
        event = bus.log.decode(stored).then(data, actor, audience=())
    except FleetError:
        event = Event(data, name, actor, cause=stored.id)
    step = await bus.read(lambda state: bus.step().once(f"letter:{name}:{round_}", [event], state))
    await bus.commit([step.enqueue(letter.queue, Entry(stored, letter.key)) if retry else step])
