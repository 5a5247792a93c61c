"""What is left of no use once its text is erased."""

from bus.core import Bus
from schemas.envelope import Body, Event
from schemas.events.examples import ExamplesForgotten
from schemas.events.jobs import JobChangeRequested
from schemas.events.memories import ForgettingRequested
from services.cli.records.prose import ERASED
from services.cli.records.redaction import Plan, Redaction
from services.desk.caller import trail_of
from services.desk.routing import stored_examples
from services.views.jobs import JOBS
from services.views.memories import MEMORIES


async def tidy(bus: Bus, plan: Plan, redaction: Redaction) -> None:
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
    for name, example in (await stored_examples(bus)).items():
        if ERASED in (example.text or "") or not touched.isdisjoint(example.text_in):
            requests[name] = ExamplesForgotten(examples=(name,))
    for name, request in requests.items():
        event = Event(request, trail_of(f"{plan.id}:tidying"), plan.actor, plan.actor)
        await bus.publish(event, once=f"erasure:{plan.id}:{name}")
    await _drop_vectors(bus)


async def _drop_vectors(bus: Bus) -> None:
    """Those of examples that are gone. The router would drop them too, but it may not be running."""
    kept = await stored_examples(bus)
    async for key in bus.redis.scan_iter(bus.keys.live("vectors:*"), 1000, "hash"):
        fields = map(str, await bus.redis.hkeys(key))
        if stale := [field for field in fields if field.partition("|")[0] not in kept]:
            await bus.redis.hdel(key, *stale)
