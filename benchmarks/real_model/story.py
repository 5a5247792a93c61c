"""A bug report goes from Support to Tech and back, on the example fleet with a small real model.

It prints what the model did and which guards fired. The model may fail at the story. The fleet may not: the
exit status is 1 if a turn never ended, a handoff was left running, or replay disagrees with the views.
"""

import asyncio
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from textwrap import shorten

import yaml

from benchmarks.real_model.serve import CONTEXT_TOKENS, MODEL, free_port, serving
from bus import replay
from bus.core import Bus
from schemas.envelope import AnyEvent
from schemas.events import handoffs as handoff_events
from schemas.events.messages import NoticePosted, Said
from schemas.events.operations import WorkFailed
from schemas.events.tools import ApprovalOpened, ToolFinished
from schemas.events.turns import HistoryCompacted, ModelAnswered, ModelUnanswered, TurnEnded, TurnStarted
from schemas.settings import PREFIX
from services.cli.running.fleet import running_fleet
from services.cli.setup.example import write_example
from services.cli.site import Site
from services.desk import handoffs, messages
from services.desk.caller import Caller
from services.desk.requests import Change, NewHandoff, NewMessage
from services.views.handoffs import HANDOFFS

REPORT = (
    "Ticket T-7: the CSV export crashes with a 500 error for our customer Birch Bakery. "
    "To reproduce it, open Invoices and click Export. Please get this bug fixed."
)
REMINDER = "Hand this bug to the tech department."
STORY = {
    "Support's agent handed it off": ("handoff.opened", "agent:support"),
    "Tech's agent completed it": ("handoff.completed", "agent:tech"),
    "Support's agent answered and closed it": ("handoff.closed", "agent:support"),
}
MAX_STEPS, APPROVALS, PATIENCE_S = 5, 3, 3600


async def main() -> int:
    with tempfile.TemporaryDirectory(prefix="fleetbus-story-") as folder:
        async with serving() as base_url, running_fleet(_site(Path(folder), base_url)) as fleet:
            printer = asyncio.create_task(_print_steps(fleet.bus))
            async with asyncio.timeout(PATIENCE_S):
                await _play(fleet.bus)
            printer.cancel()
            return await _report(fleet.bus)


def _site(folder: Path, base_url: str) -> Site:
    file = write_example(folder)
    charter = yaml.safe_load(file.read_bytes())
    model = {"model": MODEL, "base_url": base_url, "context_tokens": CONTEXT_TOKENS, "max_steps": MAX_STEPS}
    for name in ("support", "tech"):
        charter["profiles"][name] |= model | {"concurrency": 1}
    file.write_text(yaml.safe_dump(charter, sort_keys=False))
    own = {"FLEETBUS_FLEET": file, "FLEETBUS_HOME": folder / "home", "FLEETBUS_PORT": free_port()}
    shell = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    return Site(shell | {name: str(value) for name, value in own.items()})


async def _play(bus: Bus) -> None:
    """Sam reports the bug, and a member approves whatever is handed over."""
    sam = await Caller.of(bus, "sam")
    for text in (REPORT, REMINDER):
        await messages.send(sam, NewMessage(text=text, to="support", conversation="story"))
        await _until_quiet(bus)
        if await bus.all(HANDOFFS):
            break
    else:
        print("Support's agent opened no handoff, so Sam opens it.")
        task = {"from": "support", "to": "tech", "title": "The CSV export crashes", "context": REPORT}
        await handoffs.open_handoff(sam, NewHandoff.of(task | {"conversation": "story"}))
    for number in range(1, APPROVALS + 1):
        if (handoff := await bus.get(HANDOFFS, f"H-{number}")) and handoff.status == "blocked":
            member = await Caller.of(bus, sam.charter.departments[handoff.to].members[0])
            await handoffs.change(member, handoff.id, "approve", Change())
            await _until_quiet(bus)


async def _until_quiet(bus: Bus) -> None:
    while any((await bus.backlog()).values()):
        await asyncio.sleep(0.5)


async def _print_steps(bus: Bus) -> None:
    async for stored in bus.log.follow("0-0"):
        for step in _steps(event := bus.log.decode(stored)):
            print(f"{event.actor:<20} {shorten(step, 400)}", flush=True)


def _steps(event: AnyEvent) -> Iterator[str]:
    match data := event.data:
        case Said():
            yield f"in {data.conversation}: {data.text}"
        case ModelAnswered():
            yield from (f"calls {call.name} {call.arguments}" for call in data.reply.calls)
        case ToolFinished():
            yield f"{data.call.tool} → {data.result}: {data.text}"
        case handoff_events.HandoffEvent():
            yield f"{data.type} {data.handoff}"


def _guard(event: AnyEvent) -> str | None:
    match data := event.data:
        case ToolFinished(result="repeat"):
            return "a repeated call was answered from its first result"
        case ToolFinished(result="error" | "denied"):
            return f"{data.call.tool} was refused: {shorten(data.text, 100)}"
        case NoticePosted() if data.text.startswith("For the record"):
            return "a handoff that was claimed and never opened was corrected"
        case TurnEnded(ending="limit" | "failed"):
            return f"a turn was ended: {data.ending}"
        case ModelUnanswered():
            return f"a model call was not answered: {data.why}"
        case handoff_events.HandoffGivenUp():
            return "work that an agent left went to a person"
        case handoff_events.HandoffRepeated() | ApprovalOpened() | HistoryCompacted() | WorkFailed():
            return data.type
        case _:
            return None


async def _report(bus: Bus) -> int:
    events = [bus.log.decode(stored) async for page in bus.log.scan() for stored in page]
    answers = [event.data for event in events if isinstance(event.data, ModelAnswered)]
    kinds, found = Counter(event.data.type for event in events), (await bus.all(HANDOFFS)).values()
    print(f"\n{MODEL}: {len(answers)} model calls.")
    if answers:
        seconds = median(answer.milliseconds for answer in answers) / 1000
        largest = max(answer.reply.usage.input for answer in answers)
        print(f"The median call took {seconds:.0f} s, and the largest prompt had {largest:,} tokens.")
    print("Handoffs:", ", ".join(f"{each.id} to {each.to} is {each.status}" for each in found) or "none")
    steps = {(event.data.type, event.actor) for event in events}
    for step, by_an_agent in STORY.items():
        print(f"{step}: {'yes' if by_an_agent in steps else 'no'}")
    print("Guards that fired:")
    guards = Counter(filter(None, map(_guard, events)))
    print("\n".join(f"  {count} x {guard}" for guard, count in guards.items()) or "  none")
    promises = {
        "every turn ended": kinds[TurnStarted.type] == kinds[TurnEnded.type] + kinds[ApprovalOpened.type],
        "no handoff was left running": all(each.status != "running" or each.asking for each in found),
        "replay agrees with the views": not (await replay.verify(bus)).differing,
    }
    print("\n".join(f"{'ok' if kept else 'BROKEN'}: {promise}" for promise, kept in promises.items()))
    return 0 if all(promises.values()) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
