"""One guarded change: all of it is committed, once, or none of it. commit.lua carries it out."""

from collections.abc import Iterable, Sequence
from typing import Any

from bus.codec import Entry, encode
from bus.handlers import Output, Timer
from bus.keys import Keys
from bus.views import Cell, Folds, Index, State
from schemas.envelope import AnyEvent, Event, Wiring

DEDUPE_S = 7 * 24 * 3600

Operation = Sequence[Any]


def trail_listing(trail: str) -> str:
    return f"trails:{trail}"


def listings_of(event: AnyEvent, wiring: Wiring) -> list[str]:
    own, others = trail_listing(event.trail), wiring.listings(event)
    return [own, trail_listing(event.via), *others] if event.via else [own, *others]


class Step:
    """Call one guard first (`ack`, `once` or `due`), then the operations."""

    __slots__ = ("_folds", "_keys", "_wiring", "operations", "types")

    def __init__(self, keys: Keys, wiring: Wiring, folds: Folds) -> None:
        self._keys, self._wiring, self._folds = keys, wiring, folds
        self.operations: list[Operation] = []
        self.types: dict[str, str] = {}
        """Each key that it touches, with the Redis type that it must have."""

    def ack(self, queue: str, entry_id: str) -> "Step":
        stream = self._keys.queue(queue)
        self.types[stream] = "stream"
        self.operations.append(("ack", stream, entry_id))
        return self

    def once(self, name: str, outputs: Iterable[Output], state: State) -> "Step":
        key = self._keys.once(name)
        self.types[key] = "string"
        self.operations.append(("once", key))
        self.emit(outputs, state)
        self.operations.append(("remember", key, DEDUPE_S))
        return self

    def due(self, timer: str, action: str) -> "Step":
        self.operations.append(("due", timer, action))
        return self

    def emit(self, outputs: Iterable[Output], state: State) -> "Step":
        """Adds a handler's outputs, and what they do to the views. If it raises, it has added nothing."""
        operations: list[Operation] = []
        for output in outputs:
            if isinstance(output, Event):
                self._folds(state, output)
                self._append(output, operations)
            elif isinstance(output, Timer):
                action = f"append\n{output.event.data.type}\n{encode(output.event).decode()}"
                operations.append(("schedule", output.name, action, int(output.due), 0))
            else:
                operations.append(("cancel", output.name))
        if state.changes or state.additions:
            self._save(state, operations)
        self.operations += operations
        return self

    def release(self, queue: str, key: str, taken: int = 0) -> "Step":
        self.operations.append(("release", *self._line(queue, key), taken))
        return self

    def enqueue(self, queue: str, entry: Entry) -> "Step":
        """Queues an event that is in the log already."""
        self.operations.append(("enqueue", *self._line(queue, entry.key), entry.pack()))
        return self

    def park(self, queue: str, entry: Entry, delay_ms: int) -> "Step":
        """The key stays held, so nothing overtakes the entry while it waits."""
        return self.delay(f"retry:{queue}|{entry.key}", f"resume\n{queue}\n{entry.pack()}", delay_ms)

    def delay(self, timer: str, action: str, delay_ms: int) -> "Step":
        self.operations.append(("schedule", timer, action, 0, delay_ms))
        return self

    def resume(self, queue: str, packed_entry: str) -> "Step":
        stream = self._keys.queue(queue)
        self.types[stream] = "stream"
        self.operations.append(("write", "XADD", stream, "*", "entry", packed_entry))
        return self

    def _append(self, event: AnyEvent, operations: list[Operation]) -> None:
        append: list[Any] = ["append", event.data.type, encode(event)]
        for listing in listings_of(event, self._wiring):
            append.append(key := self._keys.views + listing)
            self.types[key] = "list"
        operations.append(append)
        for queue, key in self._wiring.recipients[type(event.data)](event.data):
            operations.append(("enqueue", *self._line(queue, key)))

    def _save(self, state: State, operations: list[Operation]) -> None:
        for cell, record in state.changes.items():
            operations.append(self._write(cell, record))
        for tally, field, amount in state.additions:
            self.types[key := self._keys.view(tally.name)] = "hash"
            operations.append(("add", key, field, str(amount)))
        state.keep()

    def _line(self, queue: str, key: str) -> tuple[str, str, str, str]:
        keys, types = self._keys, self.types
        stream, held, waiting = keys.queue(queue), keys.held(queue), keys.waiting(queue, key)
        types[stream], types[held], types[waiting] = "stream", "set", "list"
        return stream, held, waiting, key

    def _write(self, cell: Cell, record: Any) -> Operation:
        table, field = cell
        key = self._keys.view(table.name)
        self.types[key] = table.redis_type
        if record is None:
            self.types[gone := self._keys.gone(key)] = "set"
            return ("delete", "ZREM" if isinstance(table, Index) else "HDEL", key, field, gone)
        if isinstance(table, Index):
            return ("write", "ZADD", key, table.dump(record), field)
        return ("write", "HSET", key, field, table.dump(record))
