"""Keeps a ranker in step with the charter and with the examples view."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from redis.exceptions import RedisError

from bus.connection import explain
from bus.core import Bus
from schemas.charter import Charter
from schemas.envelope import Event, short_id
from schemas.errors import FleetError
from schemas.events.examples import ExamplesForgotten
from services.desk.caller import new_trail
from services.desk.routing import texts
from services.encoding.parcels import pack, unpack
from services.router.case import ROUTER
from services.router.embedding import Embedder
from services.router.gist import gist, words
from services.router.lessons import Lesson, Lessons, wording
from services.router.ranking import LONGEST_CHARS, Ranker
from services.router.scoring import Claims, Scorer
from services.views.examples import ANY, CHANGES, ERASURES, Example, shard

_PATIENCE_S = 2
"""How long messages wait for many new examples, before they go on with those known so far."""
_SHARDS_AT_ONCE = 4
_QUICK_FIT = 200
_DRIFT = 0.05
_REST_S = 1
_SURPLUS = 100

logger = logging.getLogger(__name__)


class Vectors:
    """Examples' vectors, kept in Redis so that each is encoded once for all replicas and all starts.

    It is a cache and no view: replay calls no model, and whatever is missing is encoded again.
    """

    def __init__(self, bus: Bus, embedder: Embedder) -> None:
        self._redis, self._embedder = bus.redis, embedder
        self._key = bus.keys.live(f"vectors:{embedder.name}")

    async def of(self, said: Mapping[str, str]) -> dict[str, str]:
        """From gists, by their examples' ids."""
        fields = {key: _field(key, wording(text)) for key, text in said.items()}
        stored: Any = await self._redis.hmget(self._key, list(fields.values())) if said else []
        packed = dict(zip(said, stored, strict=True))
        if missing := [key for key in said if not packed[key]]:
            vectors = await asyncio.to_thread(self._embedder.encode, [said[key] for key in missing])
            made = dict(zip(missing, map(pack, vectors), strict=True))
            await self._redis.hset(self._key, mapping={fields[key]: made[key] for key in made})
            packed |= made
        return packed

    async def drop(self, lessons: Sequence[Lesson]) -> None:
        if lessons:
            await self._redis.hdel(self._key, *(_field(each.id, each.wording) for each in lessons))

    async def keep_only(self, lessons: Sequence[Lesson]) -> None:
        """Examples may have gone while no router ran."""
        stored: Any = await self._redis.hkeys(self._key)
        if stale := set(stored).difference(_field(each.id, each.wording) for each in lessons):
            await self._redis.hdel(self._key, *stale)


def _field(key: str, said: str) -> str:
    return f"{key}|{said}"


def teachable(text: str) -> str | None:
    said = gist(text)[:LONGEST_CHARS]
    return said if words(said) else None


class Syllabus:
    """A replica's copy of the examples view."""

    def __init__(self, bus: Bus, embedder: Embedder) -> None:
        self.lessons = Lessons()
        self.changes = 0
        self.touched: set[str] = set()
        """The departments whose examples have changed; whoever acts on it clears it."""
        self._bus, self.vectors = bus, Vectors(bus, embedder)
        self._erasures = 0
        self._counts: dict[str, int] = {}
        self._shards: dict[str, dict[str, int]] = {}

    async def catch_up(self) -> None:
        counts = await self._bus.all(CHANGES)
        total, erasures = counts.pop(ANY, 0), counts.pop(ERASURES, 0)
        if erasures != self._erasures:
            self._shards = {name: dict.fromkeys(stamps, 0) for name, stamps in self._shards.items()}
            self._counts, self._erasures = {}, erasures
        moved = iter([name for name, count in counts.items() if count != self._counts.get(name)])
        while names := list(islice(moved, _SHARDS_AT_ONCE)):
            await self._read(names)
            self._counts |= {name: counts[name] for name in names}
        self.changes = total

    async def _read(self, names: list[str]) -> None:
        shards = {name: await self._bus.all(shard(name)) for name in names}
        known = {key: stamp for name in names for key, stamp in self._shards.get(name, {}).items()}
        stored = {key: each for examples in shards.values() for key, each in examples.items()}
        fresh = await self._lessons(
            {key: each for key, each in stored.items() if known.get(key) != hash(each)}
        )
        fresh |= dict.fromkeys(known.keys() - stored.keys())
        before = [(self.lessons.by_id.get(key), lesson) for key, lesson in fresh.items()]
        await self.vectors.drop(
            [old for old, new in before if old and not (new and new.wording == old.wording)]
        )
        for key, lesson in fresh.items():
            self.touched |= self.lessons.put(key, lesson)
        for name, examples in shards.items():
            self._shards[name] = {key: hash(each) for key, each in examples.items()}

    async def _lessons(self, examples: dict[str, Example]) -> dict[str, Lesson | None]:
        said = {
            key: each for key, text in (await texts(self._bus, examples)).items() if (each := teachable(text))
        }
        packed = await self.vectors.of(said)
        return {
            key: Lesson.of(key, each, said[key], unpack(packed[key], 1)) if key in said else None
            for key, each in examples.items()
        }


class Learner:
    """An example counts from the next message on. Only the refit of a large head is left until later."""

    def __init__(self, bus: Bus, embedder: Embedder) -> None:
        self.embedder = embedder
        self._bus, self._syllabus = bus, Syllabus(bus, embedder)
        self._ranker: Ranker | None = None
        self._applied = self._fitted = 0
        self._building = asyncio.Lock()
        self._learning: asyncio.Task[None] | None = None
        self._refitting: asyncio.Task[None] | None = None
        self._deadline, self._has_pruned = 0.0, False

    async def ranker(self, charter: Charter, changes: int) -> Ranker:
        """`changes` is the view's count, read with the message."""
        async with self._building:
            if self._ranker is None or self._ranker.charter.version != charter.version:
                claims = await asyncio.to_thread(Claims.of, charter, self.embedder.encode)
                scorer = Scorer(claims, self._syllabus.lessons.shelves(charter))
                self._ranker = Ranker(
                    self.embedder, replace(scorer, fit=await asyncio.to_thread(scorer.fitted))
                )
        # A catch-up that is under way may have begun before this message's last change.
        for _ in range(2):
            if changes > self._applied and not await self._learned():
                break
        return self._ranker

    async def aclose(self) -> None:
        for task in (tasks := [each for each in (self._learning, self._refitting) if each]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _learned(self) -> bool:
        if self._learning is None or self._learning.done():
            self._learning, self._deadline = _start(self._learn()), time.monotonic() + _PATIENCE_S
        done, _ = await asyncio.wait([self._learning], timeout=max(0, self._deadline - time.monotonic()))
        return bool(done)

    async def _learn(self) -> None:
        syllabus = self._syllabus
        await syllabus.catch_up()
        async with self._building:
            assert self._ranker
            changed = syllabus.lessons.shelves(self._ranker.charter, syllabus.touched)
            syllabus.touched.clear()
            self._change(shelves={**self._ranker.scorer.shelves, **changed})
        size = len(syllabus.lessons.by_id)
        if size <= _QUICK_FIT or syllabus.changes - self._fitted > _DRIFT * size:
            await self._refit()
        self._applied = syllabus.changes
        if self._refitting is None or self._refitting.done():
            self._refitting = _start(self._tidy())

    async def _tidy(self) -> None:
        while self._fitted < self._applied:
            await asyncio.sleep(_REST_S)
            await self._refit()
        assert self._ranker
        lessons, ranker = self._syllabus.lessons, self._ranker
        if not self._has_pruned:
            await self._syllabus.vectors.keep_only(list(lessons.by_id.values()))
            self._has_pruned = True
        if len(lessons.by_id) - sum(ranker.scorer.counts) >= _SURPLUS and (
            surplus := lessons.surplus(ranker.charter)
        ):
            forgotten = ExamplesForgotten(examples=tuple(sorted(each.id for each in surplus)))
            once = short_id("surplus", f"{self._applied}{forgotten.examples}", 32)
            await self._bus.publish(Event(forgotten, new_trail(), ROUTER), once=once)

    async def _refit(self) -> None:
        assert self._ranker
        scorer, changes = self._ranker.scorer, self._syllabus.changes
        fit = await asyncio.to_thread(scorer.fitted)
        if self._ranker.scorer.claims is scorer.claims and changes >= self._fitted:
            self._change(fit=fit)
            self._fitted = changes

    def _change(self, **parts: Any) -> None:
        assert self._ranker
        self._ranker = replace(self._ranker, scorer=replace(self._ranker.scorer, **parts))


def _start(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Routing goes on with what is known, and the next message tries again."""

    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            cause = explain(error) if isinstance(error, RedisError) else error
            said = cause if isinstance(cause, FleetError) else type(cause).__name__
            logger.warning("The router could not learn its latest examples: %s", said)

    task = asyncio.create_task(work)
    task.add_done_callback(report)
    return task
