"""The four requests, typed in chat, through real processes, on the charter that the manual gives."""

import asyncio
import re
from pathlib import Path

import yaml

from tests.standins.model import Calls
from tests.standins.rocketchat import RocketChatServer
from tests.support.chat import Office
from tests.support.processes import Sandbox
from tests.support.waiting import until

MANUAL = Path(__file__).parents[3] / "docs/project-manager.md"


def manager(request):
    """It knows which tool fits each request, and takes every fact from the tools' results."""
    asked = next(text for role, text in reversed(request.messages) if role == "user")
    result = request.last if request.last_role == "tool" else None
    tool = request.calls[-1][0] if result else None
    if "Where are we" in asked:
        return result or Calls(("youtrack_status", {}))
    if "by person" in asked:
        return result or Calls(("youtrack_search", {"status": "open", "group_by": "assignee"}))
    if "Check tomorrow" in asked:
        if tool == "youtrack_search":
            ticket = re.search(r"WEB-\d+", result)[0]
            return Calls(
                ("schedule_job", {"schedule": "in 4s", "prompt": f"DM whoever has {ticket} unless done."})
            )
        return "I will." if result else Calls(("youtrack_search", {"text": "invoice export"}))
    if "scheduled check" in asked:
        if tool == "youtrack_read":
            login = re.search(r"@([\w.]+)", result)[1]
            return Calls(("send_dm", {"to": f"youtrack:{login}", "text": "Is the invoice export done?"}))
        return (
            f"Not done. {result}"
            if result
            else Calls(("youtrack_read", {"ticket_id": re.search(r"WEB-\d+", asked)[0]}))
        )
    if tool == "youtrack_create":
        return "Which Peter?\n- Novak\n- Zeman" if result.startswith("Error") else result
    if tool == "knowledge_search":
        ticket = {"summary": "Order coffee", "project": re.search(r"project (\w+)", result)[1]}
        return Calls(
            ("youtrack_create", ticket | {"assignee": "Peter Novak" if "Novak" in asked else "Peter"})
        )
    return Calls(("knowledge_search", {"query": "where coffee is ordered"}))


async def test_the_four_requests(youtrack, model):
    model.script = manager
    youtrack.issue("WEB", "Invoice export to CSV", Assignee="p.novak", due="2020-01-31")
    for number in range(520):
        youtrack.issue("WEB", f"Task {number}", Assignee="s.lee")
    charter = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    with RocketChatServer() as server:
        office = Office(server)
        charter["profiles"]["projects"] |= {"model": "manager", "base_url": model.url}
        charter["platforms"]["rocketchat"] |= office.account()
        charter["tools"]["youtrack"]["url"] = youtrack.url
        with Sandbox(charter, YOUTRACK_TOKEN=youtrack.token, **office.environment) as box:
            (box.folder / "knowledge").mkdir()
            (box.folder / "knowledge/office.md").write_text("# Office\nCoffee is ordered in project OPS.")
            up = await asyncio.to_thread(box.up)
            await until(server.listeners, 60)

            thread = office.mention(office.marta, "Where are we on the project?")
            await until(lambda: office.holding("521", thread=thread), 60)

            thread = office.mention(office.marta, "Summarize open tickets by person.")
            await until(
                lambda: len(set(re.findall(r"/issue/(WEB-\d+)", str(office.texts(thread=thread))))) == 521, 60
            )

            thread = office.mention(office.marta, "Open a ticket for Peter to order coffee.")
            await office.hears(f"{youtrack.url}/issue/OPS-1", thread=thread)
            assert (youtrack.value("OPS-1", "Assignee"), youtrack.value("OPS-1", "Type")) == (
                "p.novak",
                "Purchase",
            )

            youtrack.user("p.zeman", "Peter Zeman")
            youtrack.project("OPS", "Office")
            thread = office.mention(office.marta, "Open a ticket for Peter to order coffee.")
            await office.hears("Which Peter?", thread=thread)
            server.say(office.general, office.marta, "Novak", thread=thread)
            await office.hears("Created", thread=thread)

            thread = office.mention(
                office.marta,
                "Check tomorrow at 10 if the invoice export is done, and if not, DM whoever has it.",
            )
            await office.hears("Its next run is on", thread=thread)
            await asyncio.to_thread(up.stop)
            await asyncio.to_thread(box.up)
            await until(lambda: office.holding("Not done.", thread=thread), 60)
            await office.hears("Is the invoice export done?", server.dm(office.peter))
            (message,) = office.texts(server.dm(office.peter))
            assert "Marta" in message and not office.holding("approval")
