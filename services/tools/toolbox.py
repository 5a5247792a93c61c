"""The kits that this worker holds, and who may use what in them."""

import asyncio
import hashlib
import secrets
from collections.abc import Iterable
from contextlib import suppress

from pydantic_core import to_json

from bus.connection import persist
from bus.core import Bus
from schemas.charter import CORE_KIT, Profile
from schemas.envelope import Event
from schemas.errors import FleetError, suggestion
from schemas.events.tools import ToolsOffered
from schemas.toolkits import spellings
from services.tools.tool import Tool
from services.views.toolkits import KIT_VERSIONS

ACTOR = "worker:tools"
_START_PATIENCE_S = 20


class Toolbox:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._kits: dict[str, dict[str, Tool]] = {}
        self._starting: dict[str, asyncio.Event] = {}

    def expect(self, kit: str) -> None:
        """After a restart, calls to a kit can come before its server has listed its tools."""
        self._starting[kit] = asyncio.Event()

    async def offer(self, kit: str, tools: Iterable[Tool]) -> None:
        """Takes a kit in, or its new contents, and tells agent workers what it holds."""
        taken = {name for other, held in self._kits.items() if other != kit for name in held}
        self._kits[kit] = {tool.spec.name: tool for tool in tools if tool.spec.name not in taken}
        if started := self._starting.pop(kit, None):
            started.set()
        specs = tuple(tool.spec for tool in self._kits[kit].values())
        version = hashlib.sha256(to_json(specs)).hexdigest()[:12]
        if await persist(lambda: self._bus.get(KIT_VERSIONS, kit)) != version:
            offer = Event(ToolsOffered(kit=kit, version=version, tools=specs), f"T-tools-{version}", ACTOR)
            once = f"kit:{secrets.token_hex(8)}"
            await persist(lambda: self._bus.publish(offer, once=once))

    async def find(self, profile: Profile, name: str) -> tuple[str, Tool]:
        """The kit and the tool. One that the profile was not given does not exist."""
        for kit in profile.kits:
            if name.startswith(f"{kit}_") and (started := self._starting.get(kit)):
                with suppress(TimeoutError):
                    await asyncio.wait_for(started.wait(), _START_PATIENCE_S)
        given = {
            tool_name: (kit, tool)
            for kit in (*profile.kits, CORE_KIT)
            for tool_name, tool in self._kits.get(kit, {}).items()
            if profile.has_tool(kit, tool_name)
        }
        if name not in given:
            raise FleetError(f"You have no tool called '{name}'. {suggestion(name, given)}")
        return given[name]

    def needs_approval(self, profile: Profile, kit: str, tool: Tool) -> bool:
        """An entry that names no tool of its kit may be a misspelling of any, so it counts for all."""
        known = {spelling for name in self._kits[kit] for spelling in spellings(kit, name)}
        is_misspelt = any(
            each.startswith((f"{kit}.", f"{kit}_")) and each not in known for each in profile.approve
        )
        return is_misspelt or not spellings(kit, tool.spec.name).isdisjoint(profile.approve)
