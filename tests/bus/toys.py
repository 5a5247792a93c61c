"""A small application for the bus to run: jobs are asked for and done, and a view tallies them."""

from bus.handlers import Decider
from bus.views import Index, State, Table, View
from schemas.envelope import Body, Event, Wiring
from schemas.events.operations import WorkDropped, WorkFailed, WorkRetried

QUEUE = "jobs"
SHORT_LEASE_MS = 200
"""Only for tests that wait for a claim: on a busy machine it also lets live work be taken over."""


class Asked(Body, frozen=True):
    type = "job.asked"
    key: str
    n: int
    text: str | None = ""


class Done(Body, frozen=True):
    type = "job.done"
    key: str
    n: int
    text: str | None = ""


WIRING = Wiring(
    {Asked: lambda data: [(QUEUE, data.key)]}
    | {body: lambda _: [] for body in (Done, WorkFailed, WorkRetried, WorkDropped)},
    lambda event: [f"results:{event.data.key}"] if isinstance(event.data, Done) else [],
)

TALLY = Table("tally", int)
RANKING = Index("ranking")


def _evolve(state: State, event: Event[Done]) -> None:
    tally = (state.get(TALLY, event.data.key) or 0) + 1
    state.put(TALLY, event.data.key, tally)
    state.put(RANKING, event.data.key, tally)


VIEWS = [View((Done,), _evolve)]


def asked(key="a", n=0, text=""):
    return Event(Asked(key=key, n=n, text=text), f"trail-{key}", "ana")


def done(event, **envelope):
    return event.then(Done(**event.data.model_dump()), "worker:jobs", **envelope)


async def finish(event):
    return [done(event)]


DECIDER = Decider(QUEUE, lambda _, event: [done(event)])


async def ask(bus, key="a", n=0, text=""):
    return await bus.publish(asked(key, n, text), once=f"{key}:{n}")


async def ask_many(bus, keys, count):
    await bus.publish(*(asked(key, n) for n in range(count) for key in keys), once=f"many:{keys}:{count}")


async def logged(bus, body):
    return [bus.log.decode(each) async for page in bus.log.scan() for each in page if each.type == body.type]


async def results(bus, key="a"):
    return [event.data.n for event in await bus.log.listed(f"results:{key}")]


async def is_idle(bus):
    return not any((await bus.backlog()).values())
