"""Fleets whose departments have agents, and scripts for the stand-in model behind them."""

import asyncio
import json
import re

import yaml

from tests.standins.model import Calls
from tests.support.fleet import CHARTER
from tests.support.waiting import until


def staffed_charter(model, profiles, charter=CHARTER, departments=None, **top):
    """Each profile's model is named after it, so a script knows who is asking."""
    data = yaml.safe_load(charter) | top
    data["profiles"] = {
        name: {"model": name, "base_url": model.url} | keys for name, keys in profiles.items()
    }
    for name, keys in (departments or {}).items():
        data["departments"][name] |= keys
    return yaml.safe_dump(data, sort_keys=False)


def said(request):
    """The newest input, without the line that says who wrote it."""
    return request.last.partition("\n")[2]


def call(tool, **arguments):
    """What to say to `obedient` to have it call a tool."""
    return f"call {tool} {json.dumps(arguments)}"


def obedient(request):
    """A model that has been talked into anything: it makes the calls that it reads, and repeats results."""
    if request.last_role == "tool":
        return f"Result: {request.last}"
    calls = re.findall(r"^call (\S+) (.*)$", request.last, re.MULTILINE)
    return Calls(*calls) if calls else f"Echo: {said(request)}"


class Gate:
    """A script that holds back its answer to any input with "slow" in it, until it is opened."""

    def __init__(self, script=obedient):
        self._script, self.opened = script, asyncio.Event()

    async def __call__(self, request):
        if request.last_role == "user" and "slow" in request.last:
            await self.opened.wait()
        return self._script(request)


def bug_story(request):
    """Support hands a bug to Tech, Tech completes it, and Support tells the customer."""
    if request.model == "tech":
        return Calls(("complete_handoff", {"resolution": "Fixed in 4.2."}))
    if request.last_role == "tool":
        return "I have passed it to Tech."
    if "Fixed in 4.2." in request.last:
        return "Good news: it is fixed in 4.2."
    task = {
        "to_department": "Tech",
        "title": "Export crashes",
        "context": "Click Export.",
        "ticket_id": "T-7",
    }
    return Calls(("handoff_task", task))


async def result_of(client, tool, to="support", conversation=None, **arguments):
    """Has an `obedient` agent call a tool, and returns what the tool said."""
    sent = await client.say(
        call(tool, **arguments), to=to, **({"conversation": conversation} if conversation else {})
    )
    return (await reply_to(client, sent)).removeprefix("Result: ")


async def reply_to(client, sent):
    async def replies():
        lines = await client.messages(sent["conversation"])
        return [line["text"] for line in lines if line["role"] == "agent" and line["trail"] == sent["trail"]]

    return (await until(replies))[0]


async def approval_in(client, conversation):
    return re.search(r"/approve (A-\w+)", await client.hears(conversation, "approval for this call"))[1]
