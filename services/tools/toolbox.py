"""The kits that this worker holds, and who may use what in them."""

import hashlib
import secrets
from collections.abc import Iterable

from pydantic_core import to_json

from bus.core import Bus
from schemas.charter import CORE_KIT, Profile
from schemas.envelope import Event
from schemas.errors import FleetError, suggestion
from schemas.events.tools import ToolsOffered
from services.tools.tool import Tool
from services.views.toolkits import KIT_VERSIONS

ACTOR = "worker:tools"


class Toolbox:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._kits: dict[str, dict[str, Tool]] = {}

    async def offer(self, kit: str, tools: Iterable[Tool]) -> None:
        """Takes a kit in, or its new contents, and tells agent workers what it holds."""
        self._kits[kit] = {tool.spec.name: tool for tool in tools}
        specs = tuple(tool.spec for tool in self._kits[kit].values())
        version = hashlib.sha256(to_json(specs)).hexdigest()[:12]
        if await self._bus.get(KIT_VERSIONS, kit) != version:
            offer = Event(ToolsOffered(kit=kit, version=version, tools=specs), f"T-tools-{version}", ACTOR)
            await self._bus.publish(offer, once=f"kit:{secrets.token_hex(8)}")

    def find(self, profile: Profile, name: str) -> tuple[str, Tool]:
        """The kit and the tool. One that the profile was not given does not exist."""
        given = {
            tool_name: (kit, tool)
            for kit in (*profile.kits, CORE_KIT)
            for tool_name, tool in self._kits.get(kit, {}).items()
            if profile.has_tool(kit, tool_name)
        }
        if name not in given:
            raise FleetError(f"You have no tool called '{name}'. {suggestion(name, given)}")
        return given[name]
