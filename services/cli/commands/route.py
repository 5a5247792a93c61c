from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from textwrap import shorten
from typing import Annotated

import typer
from redis.exceptions import ConnectionError as RedisConnectionError

from schemas.charter import Charter
from schemas.charter_file import load_charter
from schemas.errors import FleetError
from schemas.events.examples import Taught
from schemas.routing import EXAMPLES
from services.cli.explaining.routing import embedder_for
from services.cli.site import Site, calling_as
from services.cli.terminal import Json, command, progress, show, table, warn
from services.desk import routing
from services.desk.requests import NewMessage
from services.router.embedding import Embedder
from services.router.evaluation import evaluate, lessons_of
from services.router.labelled import Labelled, read_labelled
from services.router.learning import Syllabus, Vectors, teachable
from services.router.lessons import Lessons, wording
from services.router.ranking import Doubt, Ranker
from services.signals import interruptible
from services.views.examples import id_of

_BATCH = 128
_DOUBTS: dict[Doubt, str] = {
    "no_words": "It has no words of its own.",
    "too_long": "It is too long to judge by its start.",
    "language": "The encoder does not know its language.",
    "disowned": "The likeliest department does not own it.",
    "two_owners": "Its parts have different owners.",
    "far": "Nothing in the charter or the examples comes near it.",
    "close": "The best two are too close.",
}


@command
async def route(
    text: Annotated[str | None, typer.Argument(help="The request; with --list, a department.")] = None,
    tests: Annotated[
        Path | None, typer.Option("--eval", help="Measure the router on this JSON Lines or CSV file.")
    ] = None,
    examples: Annotated[
        Path | None, typer.Option(help="Use these past requests in place of the fleet's examples.")
    ] = None,
    learn: Annotated[Path | None, typer.Option(help="Teach the running fleet these past requests.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the fleet's examples.")] = False,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Forget an example, or all of a department's.")
    ] = None,
    as_json: Json = False,
) -> None:
    if sum(map(bool, [text is not None or listing, tests, learn, forget])) != 1:
        raise typer.BadParameter(
            "Give a request, or one of --eval FILE, --learn FILE, --list and --forget ID."
        )
    if examples and (learn or listing or forget):
        raise typer.BadParameter("--examples goes with a request or with --eval.")
    if learn:
        await _learn(learn, as_json)
    elif listing:
        await _list(text, as_json)
    elif forget:
        async with calling_as() as caller:
            count = await routing.forget(caller, forget)
        show({"forgotten": count}, as_json, f"Examples forgotten: {count:,}.")
    elif tests:
        await _evaluate(tests, examples, as_json)
    else:
        # An empty request is one that the router has a question about, too.
        await _explain(NewMessage.of({"text": text}).text if text and text.strip() else "", examples, as_json)


async def _learn(file: Path, as_json: bool) -> None:
    async with calling_as() as caller:
        requests = read_labelled(file, caller.charter)
        taught = _worth_teaching(requests)
        if not taught:
            raise FleetError(f"{file}:1: No request in it has both words and a department.")
        # Encoding them here spares the router, whose messages would wait meanwhile.
        vectors = Vectors(caller.bus, embedder_for(Site.load(), caller.charter))
        with progress(f"Encoding {len(taught):,} examples", len(taught)) as advance:
            for start in range(0, len(taught), _BATCH):
                advance(start)
                await vectors.of({id_of(each.text): each.text for each in taught[start : start + _BATCH]})
        await routing.teach(caller, taught)
    counts, left_out = Counter(each.department for each in taught), len(requests) - len(taught)
    text = f"Examples learned: {', '.join(f'{name} {count:,}' for name, count in sorted(counts.items()))}."
    if left_out:
        text += f"\nLeft out: {left_out:,} (no department, no words, a repeat, or over {EXAMPLES:,} in one)."
    show({"learned": len(taught), "departments": counts, "left_out": left_out}, as_json, text)


def _worth_teaching(requests: list[Labelled]) -> list[Taught]:
    """Later rows win."""
    taught, counts = {}, Counter[str]()
    for each in reversed(requests):
        text, department = teachable(each.text), each.department
        if text and department and counts[department] < EXAMPLES and wording(text) not in taught:
            taught[wording(text)] = Taught(text=text, department=department)
            counts[department] += 1
    return list(taught.values())


async def _list(department: str | None, as_json: bool) -> None:
    async with calling_as() as caller:
        listed = await routing.examples(caller, department)
    rows = [each | {"text": shorten(each["text"][:400], 72, placeholder="…")} for each in listed]
    show(listed, as_json, table(rows, ("id", "department", "how", "by", "text"), "There are no examples."))


async def _evaluate(file: Path, examples: Path | None, as_json: bool) -> None:
    site = Site.load()
    charter = load_charter(site.settings.fleet)
    requests = read_labelled(file, charter)
    rank = await _ranker(site, charter, examples, unseen=requests)
    with interruptible():
        figures = evaluate(rank, _counted("Routing", requests))
    lines = [f"{name:<22}{'-' if value is None else value}" for name, value in figures.items()]
    show(figures, as_json, "\n".join(lines))


async def _explain(text: str, examples: Path | None, as_json: bool) -> None:
    site = Site.load()
    charter = load_charter(site.settings.fleet)
    rank = await _ranker(site, charter, examples, unseen=[])
    ranking, sure_margin = rank(text), rank.scorer.fit.sure_margin
    best = ranking.candidates[0].department
    lines = [
        f"Not sure: the person would pick. {_DOUBTS[ranking.doubt]}"
        if ranking.doubt
        else f"{charter.label(best)} owns this.",
        *(f"  {each.score:5.2f}  {each.department}: {each.phrase}" for each in ranking.candidates),
        *(f'{charter.label(name)} does not own "{phrase}".' for name, phrase in ranking.disowned.items()),
    ]
    if ranking.by_examples:
        lines.append(f"Past requests to {charter.label(best)} weighed more than its phrases.")
    if ranking.margin is not None:
        lines.append(f"The margin is {ranking.margin:.2f}; the router is sure from {sure_margin:.2f}.")
    facts = {"sure": bool(ranking.owner), "margin": ranking.margin, "sure_margin": sure_margin}
    show({"department": ranking.owner, **facts, **vars(ranking)}, as_json, "\n".join(lines))


async def _ranker(site: Site, charter: Charter, file: Path | None, unseen: list[Labelled]) -> Ranker:
    examples = read_labelled(file, charter) if file else None
    embedder = embedder_for(site, charter)
    lessons = None if examples else await _fleets_lessons(site, embedder, unseen)
    with interruptible():
        if examples:
            lessons = lessons_of(_counted("Encoding", examples), embedder)
        return Ranker.of(charter, embedder, lessons)


async def _fleets_lessons(site: Site, embedder: Embedder, unseen: list[Labelled]) -> Lessons | None:
    """None if no fleet is running. A request to be measured is no example, or it would route itself."""
    async with AsyncExitStack() as stack:
        try:
            syllabus = Syllabus(await stack.enter_async_context(site.bus()), embedder)
        except (FleetError, RedisConnectionError):
            return None
        await syllabus.catch_up()
    lessons, hidden = syllabus.lessons, {wording(teachable(each.text) or "") for each in unseen}
    for key in [key for key, lesson in lessons.by_id.items() if lesson.wording in hidden]:
        lessons.put(key, None)
    if lessons.by_id:
        warn(f"With the running fleet's examples: {len(lessons.by_id):,}.")
    return lessons


def _counted(doing: str, requests: list[Labelled]) -> Iterator[Labelled]:
    with progress(f"{doing} {len(requests):,} requests", len(requests)) as advance:
        for done, request in enumerate(requests):
            advance(done)
            yield request
