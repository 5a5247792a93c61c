"""The router's part in `route` and `check`."""

from functools import partial
from pathlib import Path
from typing import Any

from schemas.charter import OPERATOR, Charter
from schemas.errors import FleetError
from services.cli.explaining.phrases import knowing_phrases
from services.cli.site import Site
from services.cli.terminal import table
from services.desk.caller import Caller
from services.encoding.model_files import TOKENIZER, chosen_folder, model_in
from services.router import embedding, review
from services.router.embedding import Embedder
from services.signals import interruptible

_MOVES_SHOWN = 40


def embedder_for(site: Site, charter: Charter) -> Embedder:
    if charter.router.base_url:
        return embedding.hosted(charter.router, site.environment)
    with interruptible():
        folder = chosen_folder(site.settings, charter.router)
        return knowing_phrases(partial(_loaded, folder), _stamp(folder), charter, site.home.phrases)


def _loaded(folder: Path) -> Embedder:
    from services.encoding.encoder import Encoder

    with interruptible():
        return embedding.local(Encoder(folder))


def _stamp(folder: Path) -> str:
    stats = [(folder / file).stat() for file in (TOKENIZER, model_in(folder))]
    return repr([(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats])


def charter_warnings(site: Site, charter: Charter) -> list[str]:
    try:
        return review.findings(charter, embedder_for(site, charter))
    except FleetError as error:
        return [*review.findings(charter, None), f"Phrases were compared by their words alone. {error}"]


async def what_if(site: Site, new: Charter) -> tuple[dict[str, Any], str]:
    """The report on the running fleet's past requests, and the same for people to read."""
    async with site.bus() as bus:
        caller = await Caller.of(bus, OPERATOR)
        report = await review.what_if(
            caller, new, embedder_for(site, caller.charter), embedder_for(site, new)
        )
    summary = (
        f"Of {report['requests']:,} past requests, {report['moved']:,} would move: "
        f"{report['toward']:,} toward where people sent them, and {report['away']:,} away."
    )
    worst_first = sorted(report["moves"], key=lambda move: move["direction"] != "away")
    rows = [move | {end: move[end] or "(question)" for end in ("from", "to")} for move in worst_first]
    lines = [summary, table(rows[:_MOVES_SHOWN], ("direction", "from", "to", "sent", "text"), "")]
    if len(rows) > _MOVES_SHOWN:
        lines.append("See them all with --json.")
    return report, "\n".join(lines).rstrip()
