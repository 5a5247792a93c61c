"""The tokens that each profile has used on each day."""

from bus.views import State, Tally, View
from schemas.envelope import Event
from schemas.events.turns import ModelAnswered

TOKENS_USED = Tally("spending")


def day_of(profile: str, day: str) -> str:
    return f"{day}|{profile}"


def _evolve(state: State, event: Event[ModelAnswered]) -> None:
    usage = event.data.reply.usage
    state.add(TOKENS_USED, day_of(event.data.profile, event.data.day), usage.input + usage.output)


VIEW = View((ModelAnswered,), _evolve)
