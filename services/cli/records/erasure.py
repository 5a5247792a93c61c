"""Erases a message or a person. The plan is saved first, so an erasure that is cut short gets finished."""

import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import from_json

from bus import replay, rewriting
from bus.archive import files
from bus.archive.catalog import Catalog
from bus.archive.moving import finish_moving
from bus.codec import Stored
from bus.core import Bus
from bus.step import trail_listing
from schemas.envelope import START, AnyEvent, Body, Event
from schemas.errors import FleetError
from schemas.events.chat import MessageHeard
from schemas.events.examples import ExamplesForgotten
from schemas.events.handoffs import handoff_id
from schemas.events.jobs import JobChangeRequested
from schemas.events.memories import ForgettingRequested
from schemas.events.messages import MessageReceived
from schemas.events.operations import TextErased
from services.cli.records import chats
from services.cli.records.redaction import ERASED, Plan, Redaction, pattern_of, prose_in
from services.desk.caller import Caller, trail_of
from services.desk.trails import EVENT_ID
from services.views import examples
from services.views.handoffs import HANDOFFS
from services.views.jobs import JOBS
from services.views.memories import MEMORIES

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
    bus, sources = caller.bus, await _message(caller, name)
    plan = Plan(id=secrets.token_hex(8), actor=caller.actor, message=sources[0].id)
    for stored in sources:
        plan.add(stored)
    await chats.add_files(bus, plan, sources[0])
    if not plan.sources:
        raise FleetError(f"Event {sources[0].id} ({sources[0].type}) holds no text that can be erased.")
    # What others had written before is common knowledge, such as a product's name.
    pattern = pattern_of(plan.secrets)
    async for stored, event in _readable(bus, until=sources[0].id if plan.secrets else START):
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
    async for stored, event in _readable(caller.bus):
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
        await _tidy(bus, plan, redaction)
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


async def _tidy(bus: Bus, plan: Plan, redaction: Redaction) -> None:
    """A memory, job or example with no text left is of no use, and the router must drop what it learned."""
    requests: dict[str, Body] = {}
    for memory in (each for shelf in (await bus.all(MEMORIES)).values() for each in shelf):
        if memory.text == ERASED:
            requests[memory.id] = ForgettingRequested(
                profile=memory.profile, scope=memory.scope, memory=memory.id
            )
    for job in (await bus.all(JOBS)).values():
        if job.plan.prompt == ERASED:
            requests[job.id] = JobChangeRequested(owner=job.owner, job=job.id, verb="remove")
    touched = redaction.emptied | redaction.quoting
    for name, example in (await _examples(bus)).items():
        if ERASED in (example.text or "") or not touched.isdisjoint(example.text_in):
            requests[name] = ExamplesForgotten(examples=(name,))
    for name, request in requests.items():
        event = Event(request, trail_of(f"{plan.id}:tidying"), plan.actor, plan.actor)
        await bus.publish(event, once=f"erasure:{plan.id}:{name}")
    await _drop_vectors(bus)


async def _drop_vectors(bus: Bus) -> None:
    """Those of examples that are gone. The router would drop them too, but it may not be running."""
    kept = await _examples(bus)
    async for key in bus.redis.scan_iter(bus.keys.live("vectors:*"), 1000, "hash"):
        fields = map(str, await bus.redis.hkeys(key))
        if stale := [field for field in fields if field.partition("|")[0] not in kept]:
            await bus.redis.hdel(key, *stale)


async def _examples(bus: Bus) -> dict[str, examples.Example]:
    shards = map(examples.shard, await bus.all(examples.CHANGES))
    return {name: each for shard in shards for name, each in (await bus.all(shard)).items()}


async def _message(caller: Caller, name: str) -> list[Stored]:
    """The event that the text first came in, then its author's own copies of it."""
    log, name = caller.bus.log, name.strip()
    handoff = await caller.bus.get(HANDOFFS, handoff_id(name) or "")
    ids = [name] if EVENT_ID.fullmatch(name) else list(handoff.context_in) if handoff else []
    for trail in (name, trail_of(caller.scoped(name))):
        ids = ids or await log.ids(trail_listing(trail), 0, 0)
    if not (found := await log.stored(ids)):
        advice = "Find its event's id with `fleetbus trail` or `fleetbus events`"
        raise FleetError(f"There is no message '{name[:80]}'. {advice}.", "unknown")
    while cause := (first := log.decode(found[0])).cause:
        earlier = await log.stored([cause])
        if not (earlier and replay.readable(caller.bus, earlier[0]) and _is_copy(found[0], earlier[0])):
            break
        found = earlier + found
    copies = [
        event.id for event in await chats.effects_of(caller.bus, found[0]) if event.actor == first.actor
    ]
    return found + await log.stored(copies)


async def _readable(bus: Bus, until: str = "+") -> AsyncIterator[tuple[Stored, AnyEvent]]:
    async for page in bus.log.scan(until=until):
        for stored in page:
            if event := replay.readable(bus, stored):
                yield stored, event


def _is_copy(stored: Stored, cause: Stored) -> bool:
    # A file or a voice note is heard with no words.
    if (stored.type, cause.type) == (MessageReceived.type, MessageHeard.type):
        return True
    return not set(prose_in(from_json(stored.json))).isdisjoint(prose_in(from_json(cause.json)))


def _folder(bus: Bus) -> Path:
    assert bus.archive.root
    return bus.archive.root


def _outcome(redaction: Redaction, **facts: bool) -> Erased:
    counts = (len(each - {""}) for each in (redaction.emptied, redaction.quoting))
    return Erased(next(counts), next(counts), sorted(redaction.unchangeable - {""}), **facts)
