"""The charter in force, and every version before it."""

from collections.abc import Callable, Iterable

from bus.views import Cell, State, Table, View
from schemas.charter import Charter
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events.operations import CharterApplied, CharterSubmitted

CURRENT = Table("charter", str)
VERSION: Cell = CURRENT, "version"
_VERSIONS = Table("charter:versions", dict[str, object])

# A version is a digest of its content, so it never goes stale.
_parsed: dict[str, Charter] = {}


def _evolve(state: State, event: Event[CharterSubmitted | CharterApplied]) -> None:
    if isinstance(event.data, CharterSubmitted):
        state.put(_VERSIONS, event.data.version, event.data.charter)
    else:
        state.put(*VERSION, event.data.version)


VIEW = View((CharterSubmitted, CharterApplied), _evolve)


def charter_version(state: State) -> str | None:
    return state.get(CURRENT, "version")


def current_charter(state: State) -> Charter:
    version = charter_version(state)
    if version is None:
        raise FleetError("No charter has been applied yet. Run: fleetbus apply", "unavailable")
    if version not in _parsed:
        charter = Charter.model_validate(state.get(_VERSIONS, version))
        _parsed.clear()
        _parsed[version] = charter
    return _parsed[version]


def charter_with(state: State, cells: Callable[[Charter], Iterable[Cell]]) -> Charter:
    """Loads the records that the charter calls for too: unless it has changed, in the same round trip."""
    for last in _parsed.values():
        state.need(VERSION, *cells(last))
    charter = current_charter(state)
    state.need(*cells(charter))
    return charter
