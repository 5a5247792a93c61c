"""What a valid charter may still get wrong, and what a new one would do to past requests."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from schemas.charter import Charter
from schemas.errors import FleetError, suggestion
from services.desk import routing
from services.desk.caller import Caller
from services.router.embedding import Embedder, Matrix, key_holder
from services.router.gist import words
from services.router.ranking import Ranker
from services.router.scoring import Claims

REPLAYED = 2000

_SAME = 0.75
_RELATED = 0.4
_SHOWN_CHARS = 80


def findings(charter: Charter, embedder: Embedder | None) -> list[str]:
    """With no encoder, phrases are compared by their words."""
    claims = Claims.of(charter, embedder.encode if embedder else _word_vectors)
    return [
        *_overlaps(claims),
        *_unowned(claims),
        *_cycles(charter),
        *_router_settings(charter, embedder),
    ]


async def what_if(caller: Caller, new: Charter, before: Embedder, after: Embedder) -> dict[str, Any]:
    """Both charters route from their phrases alone: a request that is an example would never move."""
    past, moves = await _past(caller), []
    rank_before, rank_after = Ranker.of(caller.charter, before), Ranker.of(new, after)
    for text, sent in past:
        was, would_be = rank_before(text).owner, rank_after(text).owner
        was, sent = (name and (routing.current_name(new, name) or name) for name in (was, sent))
        if was != would_be:
            shown = " ".join(text.split())[:_SHOWN_CHARS]
            direction = _direction(was, would_be, sent)
            moves.append({"text": shown, "from": was, "to": would_be, "sent": sent, "direction": direction})
    counts = {way: sum(move["direction"] == way for move in moves) for way in ("toward", "away")}
    return {"requests": len(past), "moved": len(moves), **counts, "moves": moves}


async def _past(caller: Caller) -> list[tuple[str, str | None]]:
    """The latest requests and examples, each with where people sent it, if they did."""
    stored, history = await routing.stored_examples(caller.bus), await routing.history(caller.bus, REPLAYED)
    records = {each.id: each.guess for each in history} | stored
    times = {key: each.at for key, each in stored.items()} | {each.id: each.at for each in history}
    sent = {each.id: each.verdict.department for each in history if each.verdict and each.verdict.owns}
    sent |= {key: each.department for key, each in stored.items()}
    latest = sorted(times, key=lambda key: (-times[key], key))[:REPLAYED]
    said = await routing.texts(caller.bus, {key: records[key] for key in latest})
    return [(said[key], sent.get(key)) for key in latest]


def _direction(was: str | None, would_be: str | None, sent: str | None) -> str | None:
    """A question is better than a wrong department, and worse than the right one."""
    if sent is None:
        return None
    before, after = (0 if name is None else 1 if name == sent else -1 for name in (was, would_be))
    return "toward" if after > before else "away" if after < before else None


def _word_vectors(phrases: Sequence[str]) -> Matrix:
    """Their cosines are the shares of words that phrases have in common."""
    bags = [{word.removesuffix("s") for word in words(phrase)} for phrase in phrases]
    columns = {word: column for column, word in enumerate(set().union(*bags))}
    vectors = np.zeros((len(bags), len(columns)), np.float32)
    for vector, bag in zip(vectors, bags, strict=True):
        vector[[columns[word] for word in bag]] = max(1, len(bag)) ** -0.5
    return vectors


def _overlaps(claims: Claims) -> Iterator[str]:
    owned, owns = _owned(claims.charter), claims.owns
    for place, (one, phrase) in enumerate(owned):
        for later in np.flatnonzero(owns[place + 1 :] @ owns[place] >= _SAME):
            other, rival = owned[place + 1 + later]
            is_split_by_amount = phrase != rival and all(re.search(r"\d", each) for each in (phrase, rival))
            if one != other and not is_split_by_amount:
                yield (
                    f"'{one}' owns \"{phrase}\" and '{other}' owns \"{rival}\". "
                    "These overlap, so people will be asked which they mean."
                )


def _unowned(claims: Claims) -> Iterator[str]:
    names = list(claims.charter.departments)
    for (place, phrase), vector in zip(claims.refusals, claims.disowns, strict=True):
        if not np.any(np.delete(claims.owns @ vector, claims.rows_of(place)) >= _RELATED):
            yield f"'{names[place]}' does not own \"{phrase}\", and nobody else seems to. Give it an owner."


def _owned(charter: Charter) -> list[tuple[str, str]]:
    return [(name, phrase) for name, each in charter.departments.items() for phrase in each.owns]


def _cycles(charter: Charter) -> Iterator[str]:
    done: set[str] = set()

    def walk(path: list[str]) -> Iterator[str]:
        for target in charter.departments[path[-1]].escalates_to:
            if target in path:
                circle = " → ".join([*path[path.index(target) :], target])
                yield f"Escalation goes round in a cycle: {circle}. Work that follows it stops for a person."
            elif target not in done:
                yield from walk([*path, target])
        done.add(path[-1])

    for name in charter.departments:
        if name not in done:
            yield from walk([name])


def _router_settings(charter: Charter, embedder: Embedder | None) -> Iterator[str]:
    profiles, settler = set(map(charter.profile_of, charter.agents)), charter.router.settled_by
    if settler and settler not in profiles:
        yield f"router.settled_by: '{settler}' is no profile with a model. {suggestion(settler, profiles)}"
    if charter.router.api_key_env:
        try:
            key_holder(charter)
        except FleetError as error:
            yield str(error)
    phrases = " ".join(phrase for each in charter.departments.values() for phrase in each.owns)
    if embedder and not embedder.covers(phrases, ()):
        yield "The encoder does not know this charter's language. Name a multilingual one in router.encoder."
