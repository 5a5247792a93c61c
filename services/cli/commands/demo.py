import asyncio
import socket
import tempfile
from textwrap import indent

from bus.core import Bus
from schemas.errors import FleetError
from schemas.events.handoffs import Verb
from schemas.settings import PREFIX
from services.cli.explaining import tree
from services.cli.running.fleet import running_fleet
from services.cli.setup.example import example_charter
from services.cli.site import Site
from services.cli.terminal import command, say
from services.desk import handoffs, messages, trails
from services.desk.caller import Caller
from services.desk.requests import Change, NewMessage
from services.desk.watching import Update, watching

_PATIENCE_S = 30


@command
async def demo() -> None:
    """It has a home folder, a Redis and a port of its own, so it never touches a real fleet."""
    user = Site.load()
    with tempfile.TemporaryDirectory(prefix="fleetbus-demo-") as home:
        own = {
            "FLEETBUS_FLEET": str(example_charter()),
            "FLEETBUS_HOME": home,
            "FLEETBUS_PORT": str(_free_port()),
            "FLEETBUS_ENCODER": user.settings.encoder,
        }
        site = Site(
            {name: value for name, value in user.environment.items() if not name.startswith(PREFIX)} | own
        )
        say("Starting the fleet of Ledgerline, a made-up software company…")
        async with running_fleet(site) as fleet:
            await _tour(fleet.bus)


async def _tour(bus: Bus) -> None:
    sam, ines, peter = [await Caller.of(bus, name) for name in ("sam", "ines", "peter")]

    say("\n1. People ask the front desk, and each request finds its owner.\n")
    to_sam = await _speak(sam, "export", "The CSV export crashes with a 500 error for one of our customers.")
    await _speak(ines, "holiday", "I would like to take a week of holiday in March.")

    say("\n2. When the router is not sure, the person picks.\n")
    await _speak(ines, "refund", "A customer wants a refund.")
    await _speak(ines, "refund", "finance")

    say("\n3. A person of the owning department decides, and the answer comes back.\n")
    steps: list[tuple[Verb, str]] = [
        ("approve", ""),
        ("complete", "An empty VAT field broke it. Fixed in 4.2.1."),
    ]
    for verb, note in steps:
        say(f"   Peter: fleetbus handoff {verb} H-1" + (f' "{note}"' if note else ""))
        await handoffs.change(peter, "H-1", verb, Change(note=note))
        to_sam = await _hear(sam, "export", to_sam["id"])

    say("\n4. Every step is an event: fleetbus trail H-1\n")
    say(indent(tree.draw(await trails.read(await Caller.of(bus, "marta"), "H-1")), "   "))
    say("\nTo set up your own company, install fleetbus as the README says, and run: fleetbus init")


async def _speak(caller: Caller, conversation: str, text: str) -> Update:
    say(f"   {caller.charter.name_of(caller.actor)}: {text}")
    receipt = await messages.send(caller, NewMessage(text=text, conversation=conversation))
    return await _hear(caller, conversation, receipt.event)


async def _hear(caller: Caller, conversation: str, after: str) -> Update:
    try:
        async with (
            watching(caller, caller.scoped(conversation), after, drafts=False) as updates,
            asyncio.timeout(_PATIENCE_S),
        ):
            reply = await updates.get()
    except TimeoutError:
        raise FleetError(f"The fleet gave no answer in {_PATIENCE_S} s.", "unavailable") from None
    say(indent(f"fleet → {caller.charter.name_of(caller.actor)}: {reply['text']}", " " * 6))
    return reply


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    return port
