"""One call: check it, have it approved if need be, make it once, and mask what comes back."""

import asyncio
import json
import logging
import secrets
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from bus.connection import is_outage, persist
from bus.core import Bus
from bus.handlers import Doer
from bus.views import State
from schemas import limits
from schemas.charter import CORE_KIT, Charter
from schemas.envelope import AnyEvent, Body, Event, position
from schemas.errors import FleetError
from schemas.events.tools import ApprovalNeeded, Result, ToolFinished, ToolRequested, ToolStarted
from schemas.events.turns import ModelAnswered
from schemas.toolkits import Toolkits
from schemas.wiring import TOOLS
from services.desk import repeats
from services.tools.masking import Mask
from services.tools.tool import Approvers, Context, Tool, Uncertain, parse_object
from services.tools.toolbox import ACTOR, Toolbox
from services.views.charters import CURRENT, current_charter
from services.views.dialogues import UNDER_WAY
from services.views.guests import is_listed

TIMEOUT_S = 300
_SHOWN_CHARS = 16_000
_UNKNOWN = (
    "It is not known whether this took effect. Do not repeat it: tell the person, so that they can check."
)

logger = logging.getLogger(__name__)
T = TypeVar("T")


def worker(bus: Bus, toolbox: Toolbox, toolkits: Toolkits, mask: Mask) -> Doer:
    return Doer(TOOLS, _Caller(bus, toolbox, toolkits, mask).work, slots=256)


class _Caller:
    def __init__(self, bus: Bus, toolbox: Toolbox, toolkits: Toolkits, mask: Mask) -> None:
        self._bus, self._toolbox, self._toolkits, self._mask = bus, toolbox, toolkits, mask

    async def work(self, event: Event[ToolRequested]) -> list[AnyEvent]:
        call = event.data.call
        charter, (answer,) = await asyncio.gather(
            self._charter_if_wanted(event), self._bus.log.get([call.answer])
        )
        if charter is None:
            return []
        assert isinstance(answer.data, ModelAnswered)
        context = Context(self._bus, charter, event, self._toolkits)
        try:
            outcome = await self._call(context, answer.data.reply.calls[call.index].arguments)
        except FleetError as error:
            outcome = self._finished(context, "error", str(error))
        return [event.then(outcome, event.actor)]

    async def _call(self, context: Context, written: str) -> Body:
        charter, request = context.charter, context.event.data
        if context.agent not in charter.agents or not charter.may_use(context.person, context.profile_name):
            raise FleetError("The person for whom you act may no longer use you.")
        kit, tool = await self._toolbox.find(context.profile, request.call.tool)
        arguments = tool.parse(written)
        if not request.approver and (approvers := await self._approvers(context, kit, tool, arguments)):
            return ApprovalNeeded(
                call=request.call, request=request, arguments=_exact(written), approvers=approvers
            )
        if tool.effect == "changes":
            return await self._change(context, tool, arguments)
        try:
            outcome = await _guarded(tool, tool.run(context, arguments))
        except Uncertain:
            raise FleetError("The tool failed, or did not answer in time.") from None
        return self._finished(context, "read", outcome) if isinstance(outcome, str) else outcome

    async def _approvers(self, context: Context, kit: str, tool: Tool, arguments: Any) -> Approvers | None:
        own = tool.approvers(context, arguments)
        is_marked = self._toolbox.needs_approval(context.profile, kit, tool)
        # A kit works with the company's credentials, and a guest's own approval would guard nothing.
        if (kit != CORE_KIT or is_marked) and await self._is_guest(context):
            return "members"
        # Words of someone who is not allowed may be what talked the model into it.
        is_suspect = context.event.data.unverified and tool.effect != "reads"
        return own or ("asker" if is_marked or is_suspect else None)

    async def _is_guest(self, context: Context) -> bool:
        """Someone who is only paired, or who has been shut out since they asked."""
        person = context.person
        return person is not None and not await self._bus.read(
            lambda state: is_listed(state, context.charter, person)
        )

    async def _change(self, context: Context, tool: Tool, arguments: Any) -> Body:
        """Only the attempt that commits `ToolStarted` acts. Any other looks for the effect."""
        event, attempt = context.event, secrets.token_hex(8)
        effect = await repeats.of_call(self._bus, event)
        context = replace(context, lasting_key=effect.key)
        started = event.then(ToolStarted(call=context.call, attempt=attempt), ACTOR)
        # An outage is waited out here: a later attempt could not know that this one had sent nothing.
        first_id = await persist(lambda: self._bus.publish(started, once=f"tool:{context.call.key}"))
        (first,) = await persist(lambda: self._bus.log.get([first_id]))
        if isinstance(first.data, ToolStarted) and first.data.attempt == attempt:
            # Read after that commit, so a stop that came before it is sure to be seen.
            if await persist(lambda: self._charter_if_wanted(event)) is None:
                raise FleetError("Not run: the turn was stopped.")
            with suppress(Uncertain):
                if effect.tried_ms and (
                    found := await _made_since(effect.tried_ms, context, tool, arguments)
                ):
                    return self._finished(context, "changed", found)
                outcome = await _guarded(tool, tool.run(context, arguments))
                return self._finished(context, "changed", outcome) if isinstance(outcome, str) else outcome
        with suppress(FleetError, Uncertain):
            if tool.recover and (found := await _guarded(tool, tool.recover(context, arguments))):
                return self._finished(context, "changed", found)
        return self._finished(context, "unknown", _UNKNOWN)

    async def _charter_if_wanted(self, event: Event[ToolRequested]) -> Charter | None:
        def read(state: State) -> Charter | None:
            state.need((CURRENT, "version"), (UNDER_WAY, event.data.dialogue))
            is_wanted = state.get(UNDER_WAY, event.data.dialogue) == event.data.turn
            return current_charter(state) if is_wanted else None

        return await self._bus.read(read)

    def _finished(self, context: Context, result: Result, text: str) -> ToolFinished:
        text = self._mask(text)
        if (extra := len(text) - limits.RESULT_CHARS) > 0:
            text = f"{text[: limits.RESULT_CHARS]}\n[Cut off: {extra:,} more characters. Ask for less.]"
        return ToolFinished(call=context.call, result=result, text=text)


async def _made_since(backup_ms: int, context: Context, tool: Tool, arguments: Any) -> str | None:
    """The result, if this change was made after the backup. None if it is to be made now."""
    if tool.recover:
        return await _guarded(tool, tool.recover(context, arguments))
    event = context.event
    if event.data.approver and position(event.cause or event.id)[0] > backup_ms:
        return None
    raise Uncertain


def _exact(written: str) -> str:
    """All of the call, on one line, with nothing in it that could hide a part or close its code block."""
    shown = json.dumps(parse_object(written), ensure_ascii=False)
    if len(shown) > _SHOWN_CHARS:
        raise FleetError(f"A call that needs approval may be at most {_SHOWN_CHARS:,} characters long.")
    return "".join(char if char.isprintable() and char != "`" else f"\\u{ord(char):04x}" for char in shown)


async def _guarded(tool: Tool, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(TIMEOUT_S):
            return await work
    except (FleetError, Uncertain):
        raise
    except Exception as error:
        if is_outage(error):
            raise
        # Its own words could hold a secret.
        logger.warning("The tool %s failed with %s.", tool.spec.name, type(error).__name__)
        raise Uncertain from None
