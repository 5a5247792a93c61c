"""The tokens that have not been revoked."""

from bus.views import State, Table, View
from schemas.envelope import Event
from schemas.events.operations import TokenCreated, TokenRevoked

TOKENS = Table("tokens", TokenCreated)


def _evolve(state: State, event: Event[TokenCreated | TokenRevoked]) -> None:
    state.put(TOKENS, event.data.token, event.data if isinstance(event.data, TokenCreated) else None)


VIEW = View((TokenCreated, TokenRevoked), _evolve)
