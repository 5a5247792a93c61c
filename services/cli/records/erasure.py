"""Erases a message or a person. The plan is saved first, so an erasure that is cut short gets finished."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import from_json

from bus import replay, rewriting
from bus.archive import files
from bus.archive.catalog import Catalog
from bus.archive.moving import finish_moving
from bus.core import Bus
from schemas.envelope import START, Event
from schemas.errors import FleetError
from schemas.events.operations import TextErased
from services.cli.records import chats, sources
from services.cli.records.prose import ERASED, pattern_of, prose_in
from services.cli.records.redaction import Plan, Redaction
from services.cli.records.tidying import tidy
from services.desk.caller import Caller, trail_of

PATIENCE_S = 30.0
_MOST_PASSES = 6
_SHORTEST_WORD = 4


@dataclass(frozen=True)
class Erased:
    emptied: int
    quoting: int
    unchangeable: list[str]
    is_settled: bool = True
    """False if work that may have read the text was still under way at the end."""
    is_off_disk: bool = True
    """False if Redis did not rewrite its own files."""


async def of_message(caller: Caller, name: str, words: Sequence[str] = ()) -> Plan:
    """`words` go wherever they are, whatever they look like."""
    if any(len(word.strip()) < _SHORTEST_WORD or word.strip().lower() in ERASED for word in words):
        raise FleetError(
            f"A word to erase needs {_SHORTEST_WORD} characters or more, and cannot be 'erased'."
        )
    bus, copies = caller.bus, await sources.of_message(caller, name)
    plan = Plan(id=secrets.token_hex(8), actor=caller.actor, message=copies[0].id)
    for stored in copies:
        plan.add(stored)
    await chats.add_files(bus, plan, copies[0])
    if not plan.sources:
        raise FleetError(f"Event {copies[0].id} ({copies[0].type}) holds no text that can be erased.")
    # What others had written before is common knowledge, such as a product's name.
    pattern = pattern_of(plan.secrets)
    async for stored, event in sources.readable_log(bus, until=copies[0].id if plan.secrets else START):
        if event.person not in plan.people and pattern.search(stored.json):
            known = " ".join(prose_in(from_json(stored.json))).casefold()
            plan.secrets = {word for word in plan.secrets if word.casefold() not in known}
    plan.secrets |= {word.strip() for word in words}
    return plan


async def of_person(caller: Caller, name: str) -> Plan:
    """They need not be in the charter any more."""
    person = name.strip().lower() if "@" not in name else name.strip()
    plan = Plan(id=secrets.token_hex(8), actor=caller.actor, person=person)
    traces = chats.Traces(caller.bus, plan, person)
    async for stored, event in sources.readable_log(caller.bus):
        if event.actor == person:
            plan.add(stored)
        traces.note(event)
    await traces.add_backgrounds()
    if ":" in person or not plan.sources:
        raise FleetError(f"The log holds nothing that a person '{name[:80]}' wrote.", "unknown")
    return plan


async def preview(bus: Bus, plan: Plan) -> Erased:
    redaction = Redaction(bus, plan)
    async for page in bus.log.scan():
        for stored in page:
            redaction(stored)
    return _outcome(redaction)


async def erase(bus: Bus, plan: Plan) -> Erased:
    async with bus.archive.held() as catalog:
        await _finish(bus, catalog)
        with files.Draft(_folder(bus), f"erasure.{plan.id}") as draft:
            draft.write([plan.model_dump_json()])
            return await _carry_out(bus, catalog, plan, draft.seal())


async def finish(bus: Bus) -> int:
    """Finishes the erasures that were cut short, and returns how many there were."""
    if not any(_folder(bus).glob("erasure.*")):
        return 0
    async with bus.archive.held() as catalog:
        return await _finish(bus, catalog)


async def _finish(bus: Bus, catalog: Catalog | None) -> int:
    for draft in _folder(bus).glob(f"erasure.*{files.DRAFT}"):
        draft.unlink()
    finished = 0
    for file in sorted(_folder(bus).glob(f"erasure.*{files.SUFFIX}")):
        (block,) = files.blocks(file)
        plan = Plan.model_validate_json(block.lines[0])
        # Another fleet may share this home folder.
        if await bus.log.stored([min(plan.sources)]):
            await _carry_out(bus, catalog, plan, file)
            finished += 1
    return finished


async def _carry_out(bus: Bus, catalog: Catalog | None, plan: Plan, saved: Path) -> Erased:
    await _record(bus, plan)
    redaction = Redaction(bus, plan)
    if catalog:
        await finish_moving(bus, catalog)
        await rewriting.rewrite_archive(bus, catalog, redaction)
    # A worker may be holding the text, and write it back. So it ends with a pass that finds nothing.
    is_settled = False
    for done in range(_MOST_PASSES):
        changed = await rewriting.rewrite_log(bus, redaction) + await rewriting.rewrite_work(bus, redaction)
        is_clean = not (await replay.rebuild_held(bus, catalog)).differing and not changed
        if (done and is_clean) or done == _MOST_PASSES - 1:
            is_settled = is_settled and is_clean
            break
        await tidy(bus, plan, redaction)
        is_settled = await rewriting.outlast_workers(bus, PATIENCE_S)
    if catalog and not catalog.scrub():
        raise FleetError("The archive's index is busy. Run: fleetbus erase finish", "unavailable")
    is_off_disk = await rewriting.rewrite_append_only_file(bus)
    # A failover must not bring the text back.
    await bus.server.replicated(bus.keys.log, (await bus.log.latest(1))[0].id)
    saved.unlink()
    files.sync(saved.parent)
    return _outcome(redaction, is_settled=is_settled, is_off_disk=is_off_disk)


async def _record(bus: Bus, plan: Plan) -> None:
    event = Event(TextErased(message=plan.message, of=plan.person), trail_of(plan.id), plan.actor, plan.actor)
    if plan.message:
        (source,) = await bus.log.get([plan.message])
        event.trail, event.audience = source.trail, source.audience
    await bus.publish(event, once=f"erasure:{plan.id}")


def _folder(bus: Bus) -> Path:
    assert bus.archive.root
    return bus.archive.root


def _outcome(redaction: Redaction, **facts: bool) -> Erased:
    # A timer's event has no id yet.
    emptied, quoting, unchangeable = (
        each - {""} for each in (redaction.emptied, redaction.quoting, redaction.unchangeable)
    )
    return Erased(len(emptied), len(quoting), sorted(unchangeable), **facts)
