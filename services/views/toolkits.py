"""The tools in each kit, as the tools worker last described them."""

from bus.views import State, Table, View
from schemas.envelope import Event
from schemas.events.tools import ToolsOffered, ToolSpec

KIT_VERSIONS = Table("toolkits", str)
_KITS = Table("toolkits:tools", ToolsOffered)

_parsed: dict[str, ToolsOffered] = {}


def tools_in(state: State, kit: str) -> tuple[ToolSpec, ...] | None:
    version = state.get(KIT_VERSIONS, kit)
    if version is None:
        return None
    if kit not in _parsed or _parsed[kit].version != version:
        offer = state.get(_KITS, kit)
        assert offer is not None
        _parsed[kit] = offer
    return _parsed[kit].tools


def _evolve(state: State, event: Event[ToolsOffered]) -> None:
    state.put(KIT_VERSIONS, event.data.kit, event.data.version)
    state.put(_KITS, event.data.kit, event.data)


VIEW = View((ToolsOffered,), _evolve)
