"""What erasure takes out of an event. The rule knows no event's type, so it holds for new ones too.

An event that follows from an erased one loses all its prose. Any other loses only what it quotes.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from bus.codec import Stored
from bus.core import Bus
from bus.step import listings_of
from schemas import limits
from schemas.envelope import position
from schemas.events.examples import ExamplesTaught
from schemas.events.jobs import RUN_TRAIL
from schemas.events.turns import conversation_in
from services.cli.records.prose import (
    ERASED,
    FAR_WORDS,
    NAMES,
    PROSE,
    SPACE,
    WORD,
    Leaf,
    is_prose,
    leaves_of,
    odd_words,
    pattern_of,
    phrases_in,
    prose_in,
    without,
)

# The operator's own settings, whose versions are digests of their text.
_SETTINGS = ("charter.", "token.", "tools.offered", "person.pinned")

_BARE_COMMAND = re.compile(r"[/!]\w+( \S+)?")


class Plan(BaseModel):
    """All that is needed to finish an erasure once its text can no longer be read."""

    id: str
    actor: str
    message: str | None = None
    person: str | None = None
    sources: dict[str, bool] = {}
    """The events that the text came in, and whether what follows from each goes too."""
    phrases: dict[str, str] = {}
    """Runs of its words, each with the first source that has it."""
    secrets: set[str] = set()
    people: set[str] = set()
    conversations: set[str] = set()

    def add(self, stored: Stored) -> None:
        event = from_json(stored.json)
        if stored.type.startswith(_SETTINGS) or not (texts := prose_in(event)):
            return
        self.sources[stored.id] = not all(map(_BARE_COMMAND.fullmatch, texts))
        self.people.add(event["person"] or event["actor"])
        self.conversations.update(
            conversation_in(holder[key]) if name == "dialogue" else holder[key]
            for holder, key, name in leaves_of(event["data"])
            if name in ("conversation", "dialogue")
        )
        if self.sources[stored.id]:
            self.look_for(texts, stored.id)

    def look_for(self, texts: Iterable[str], source: str) -> None:
        for text in texts:
            self.secrets.update(odd_words(text))
            for phrase in phrases_in(text):
                self.phrases.setdefault(phrase, source)


class Redaction:
    """Call it with the log's events in order."""

    def __init__(self, bus: Bus, plan: Plan) -> None:
        self._bus, self._plan = bus, plan
        self.emptied = set[str]()
        self.quoting = set[str]()
        self.unchangeable = set[str]()
        """Events in which some of the text names something, or cannot be replaced."""
        self._spreading, self._trails, self._near = set[str](), set[str](), set[str]()
        self._first = min(map(position, plan.sources), default=(0, 0))
        self._lengths = sorted({phrase.count(" ") + 1 for phrase in plan.phrases})
        self._openings = {phrase.partition(" ")[0] for phrase in plan.phrases}
        self._secrets = pattern_of(plan.secrets)

    def __call__(self, stored: Stored) -> Stored:
        if stored.type.startswith(_SETTINGS):
            return stored
        if not self._bus.log.decode.if_sound(stored):
            return self._damaged(stored)
        event = from_json(stored.json)
        leaves = list(leaves_of(event["data"]))
        is_emptied, unquote = self._follows(stored.id, event), self._unquoter(stored.id, event, leaves)
        edits = []
        for holder, key, name in leaves:
            if name not in NAMES and (text := holder[key]) not in ("", ERASED):
                is_whole = is_emptied or (stored.type == ExamplesTaught.type and self._is_copy(text))
                new = ERASED if is_whole and is_prose(name, text) else unquote(text)
                edits += [((holder, key, name), new)] if new != text else []
        if not edits:
            return stored
        (self.emptied if is_emptied else self.quoting).add(stored.id)
        # A provider's signed reasoning may hold the text in a form that only it can read.
        edits += [(leaf, ERASED) for leaf in leaves if leaf[2] == "opaque"]
        return self._edited(stored, event, edits)

    def _damaged(self, stored: Stored) -> Stored:
        """Its fields cannot be told apart, so with any sign of the text or the person, all of it goes."""
        raw, person = stored.json, self._plan.person
        is_quoting = self._secrets.search(raw) or any(self._quoted(raw, self._lengths, ""))
        if not (is_quoting or (person and to_json(person).decode() in raw)):
            return stored
        self.emptied.add(stored.id)
        return stored._replace(json=ERASED)

    def _is_copy(self, text: str) -> bool:
        phrases = set(phrases_in(text))
        return bool(phrases) and phrases <= self._plan.phrases.keys()

    def _follows(self, event_id: str, event: Any) -> bool:
        plan, trail, cause = self._plan, event["trail"], event["cause"]
        if event_id in plan.sources:
            if plan.sources[event_id]:
                self._spreading.add(event_id)
                # A person's comment on someone else's handoff does not make its trail theirs.
                if plan.message or not any(each.startswith("handoff:") for each in event["audience"]):
                    self._trails.add(trail)
            return True
        if event_id and position(event_id) < self._first:
            return False
        if cause in self._spreading and event["via"]:
            # The next turn in a conversation is caused by the last one's end, and is none of its business.
            follows = cause in plan.sources or trail.startswith(f"{RUN_TRAIL}-") or trail in self._trails
            if follows and plan.message:
                self._trails.add(trail)
        else:
            follows = cause in self._spreading or (_is_the_fleets(event) and trail in self._trails)
        if follows and event_id:
            self._spreading.add(event_id)
        return bool(follows)

    def _unquoter(self, event_id: str, event: Any, leaves: list[Leaf]) -> Callable[[str], str]:
        """Near the source, a few words in a row are a quotation. Further off, it takes more."""
        plan = self._plan
        names = {holder[key] for holder, key, name in leaves if name in NAMES}
        names |= {conversation_in(name) for name in names} | {event["person"]}
        if not (names.isdisjoint(plan.conversations) and names.isdisjoint(plan.people)):
            self._near.add(event["trail"])
        is_near = event["trail"] in self._near
        if plan.person and not is_near:
            return lambda text: text
        is_anothers = event["cause"] is None and not _is_the_fleets(event)
        lengths = [n for n in self._lengths if n == FAR_WORDS or (is_near and not is_anothers)]

        def unquote(text: str) -> str:
            spans = [match.span() for match in self._secrets.finditer(text)]
            return without(text, spans + list(self._quoted(text, lengths, event_id)))

        return unquote

    def _quoted(self, text: str, lengths: list[int], event_id: str) -> Iterator[tuple[int, int]]:
        if not lengths or self._openings.isdisjoint(WORD.findall(text.casefold())):
            return
        found = list(WORD.finditer(text))
        words = [match[0].casefold() for match in found]
        for at, word in enumerate(words):
            for length in lengths if word in self._openings else ():
                source = at + length <= len(words) and self._plan.phrases.get(
                    " ".join(words[at : at + length])
                )
                # What was said before the source did not come from it.
                if source and (not event_id or position(source) < position(event_id)):
                    yield found[at].start(), found[at + length - 1].end()

    def _edited(self, stored: Stored, event: Any, edits: list[tuple[Leaf, str]]) -> Stored:
        """An edit is made only if the event stays valid, in the same listings and the same queues."""
        shape = self._shape(stored)
        for (holder, key, name), new in edits:
            old = holder[key]
            is_blob = name == "opaque" or (old and len(old) > limits.ID_CHARS and not SPACE.search(old))
            for holder[key] in (None, new) if is_blob and name not in PROSE else (new,):
                if self._shape(edited := stored._replace(json=to_json(event).decode())) == shape:
                    stored = edited
                    break
            else:
                holder[key] = old
                self.unchangeable.add(stored.id)
        return stored

    def _shape(self, stored: Stored) -> object:
        wiring = self._bus.wiring
        if not (event := self._bus.log.decode.if_sound(stored)):
            return object()
        return list(listings_of(event, wiring)), list(wiring.recipients[type(event.data)](event.data))


def _is_the_fleets(event: Any) -> bool:
    return bool(event["actor"].startswith(("agent:", "worker:")))
