"""A new charter comes into force unless it would strand open work."""

from bus.handlers import Output
from bus.views import State
from schemas.charter import Charter
from schemas.envelope import AnyEvent
from schemas.events.operations import CharterApplied, CharterRefused, CharterSubmitted
from services.views.charters import charter_version, current_charter
from services.views.handoffs import COUNTS


def submitted(state: State, event: AnyEvent, data: CharterSubmitted) -> list[Output]:
    kept = Charter.model_validate(data.charter).departments
    before = current_charter(state).departments if charter_version(state) else {}
    busy = [
        f"'{name}' ({count} open)"
        for name in before
        if name not in kept and (count := state.get(COUNTS, f"open:{name}"))
    ]
    if not busy:
        return [event.then(CharterApplied(version=data.version), event.actor)]
    sentence = (
        f"The charter drops {', '.join(busy)} while handoffs are open there, so the last one stays in force. "
        "Finish, reassign or cancel them first."
    )
    return [event.then(CharterRefused(version=data.version, sentence=sentence), event.actor)]
