"""Who may use the fleet at all."""

from bus.views import State
from schemas.charter import OPERATOR, Charter


def is_admitted(state: State, charter: Charter, person: str) -> bool:
    return person == OPERATOR or person in charter.people
