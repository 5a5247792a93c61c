"""The pages' walks through the product, taken for real."""

import re
import shlex
from contextlib import AsyncExitStack

from tests.docs.pages import ROOT, blocks
from tests.standins.model import Model
from tests.support.agents import obedient, staffed_charter
from tests.support.chat import SERVERS, Office
from tests.support.processes import Sandbox
from tests.support.waiting import until


def test_the_readmes_commands_print_what_it_shows():
    (session,) = blocks("README.md", "console")
    steps = re.findall(r"(?m)^\$ fleetbus (.+)\n((?:[^$].*\n)*)", session)
    assert len(steps) == 4
    with Sandbox() as box:
        box.up()
        for command, shown in steps:
            assert box.text(*shlex.split(command, comments=True)).startswith(shown)


async def test_a_mention_takes_the_way_that_the_architecture_describes(start_fleet):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = page.partition("## One mention")[2].partition("\n## ")[0]
    files = re.findall(r"`([\w/]+\.py)`", section)
    assert files and [name for name in files if not (ROOT / "services" / name).is_file()] == []

    async with AsyncExitStack() as stack:
        model = await stack.enter_async_context(Model(obedient))
        server = stack.enter_context(SERVERS["rocketchat"]())
        office = Office(server)
        charter = staffed_charter(model, {"tech": {}}, office.charter(office.account()))
        fleet = await start_fleet(charter, environment=office.environment)
        await until(server.listeners)
        office.mention(office.nina, "The servers are down")
        delivered = await fleet.event("chat.delivered")
        happened = [event.data.type for event in await fleet.events() if event.trail == delivered.trail]
        await fleet.stop("ingress", "notifier")

    commits = " ".join(re.findall(r"(?m)\|([^|\n]*)\|$", section))
    assert happened == re.findall(r"`([\w.]+)`", commits)
