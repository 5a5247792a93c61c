from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from schemas.charter import Charter
from schemas.charter_file import load_charter
from services.cli.site import Site
from services.cli.terminal import Json, command, interruptible, progress, show
from services.desk.requests import NewMessage
from services.encoding.encoder import Encoder, Vector
from services.encoding.model_files import encoder_folder
from services.router.evaluation import Labelled, by_department, evaluate, read_labelled
from services.router.ranking import SURE_MARGIN, Ranker, Ranking


@command
async def route(
    text: Annotated[str | None, typer.Argument(help="The request.")] = None,
    tests: Annotated[
        Path | None, typer.Option("--eval", help="Measure the router on this JSON Lines file.")
    ] = None,
    examples: Annotated[
        Path | None, typer.Option(help="Past requests to compare with, in the same form.")
    ] = None,
    as_json: Json = False,
) -> None:
    if (text is None) == (tests is None):
        raise typer.BadParameter("Give a request, or --eval FILE.")
    text = None if text is None else NewMessage.of({"text": text}).text
    settings = Site.load().settings
    charter = load_charter(settings.fleet)
    requests = read_labelled(tests, charter) if tests else []
    with interruptible():
        rank = _ranker(charter, Encoder(encoder_folder(settings.encoder)), examples)
    if text:
        _show_ranking(charter, rank(text), as_json)
        return
    with interruptible(), progress(f"Routing {len(requests):,} requests", len(requests)) as advance:
        figures = evaluate(rank, _counted(requests, advance))
    lines = [f"{name:<22}{'-' if value is None else value}" for name, value in figures.items()]
    show(figures, as_json, "\n".join(lines))


def _ranker(charter: Charter, encoder: Encoder, file: Path | None) -> Ranker:
    if file is None:
        return Ranker(charter, encoder)
    examples, done = read_labelled(file, charter), count(1)
    with progress(f"Encoding {len(examples):,} examples", len(examples)) as advance:

        def encode(text: str) -> Vector:
            advance(next(done))
            return encoder(text)

        return Ranker(charter, encode, by_department(examples))


def _counted(requests: list[Labelled], advance: Callable[[int], None]) -> Iterator[Labelled]:
    for done, request in enumerate(requests):
        advance(done)
        yield request


def _show_ranking(charter: Charter, ranking: Ranking, as_json: bool) -> None:
    verdict = (
        f"{charter.label(ranking.owner)} owns this." if ranking.owner else "Not sure: the person would pick."
    )
    lines = [
        verdict,
        *(f"  {each.score:5.2f}  {each.department}: {each.phrase}" for each in ranking.candidates),
    ]
    if ranking.margin is not None:
        lines.append(f"The margin is {ranking.margin:.2f}; the router is sure from {SURE_MARGIN:.2f}.")
    facts = {"sure": bool(ranking.owner), "margin": ranking.margin, "candidates": ranking.candidates}
    show({"department": ranking.owner, **facts}, as_json, "\n".join(lines))
