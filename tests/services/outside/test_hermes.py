"""The real Hermes Agent, with the stand-in model behind it. docs/hermes.md says how to run these."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
import yaml

from services.agent import models
from tests.standins.model import Calls, Invalid, Model
from tests.support.fleet import free_port
from tests.support.waiting import until

HERMES = os.environ.get("TEST_HERMES")
KEY = "the-key-of-this-hermes"

pytestmark = [
    pytest.mark.skipif(not HERMES, reason="Set TEST_HERMES to the path of a `hermes` program."),
    pytest.mark.usefixtures("private_network"),
]


@asynccontextmanager
async def gateway(home, brain, fleet=None, token=""):
    """Gives the URL of its API server."""
    port = free_port()
    config = {
        "model": {"provider": "custom", "default": "brain", "base_url": brain.url, "context_length": 128_000},
        "auxiliary": {"title_generation": {"enabled": False}},
        "security": {"allow_lazy_installs": False},
        "platform_toolsets": {"api_server": ["fleetbus"] if fleet else []},
    }
    if fleet:
        server = {"url": f"{fleet.url}/mcp", "headers": {"Authorization": "Bearer ${FLEETBUS_AGENT_TOKEN}"}}
        config["mcp_servers"] = {"fleetbus": server}
    home.mkdir()
    (home / "config.yaml").write_text(yaml.safe_dump(config))
    (home / "SOUL.md").write_text("You were raised by Hermes.")
    (home / ".env").write_text(
        f"API_SERVER_ENABLED=true\nAPI_SERVER_KEY={KEY}\nAPI_SERVER_PORT={port}\nFLEETBUS_AGENT_TOKEN={token}\n"
    )
    environment = {"PATH": os.defpath, "HOME": str(home), "HERMES_HOME": str(home)}
    process = await asyncio.create_subprocess_exec(
        HERMES, "gateway", "run", cwd=home, env=environment, start_new_session=True
    )

    async def listens():
        assert process.returncode is None
        with suppress(OSError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return True

    try:
        await until(listens, seconds=120)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def tell(url, text):
    body, headers = {"messages": [{"role": "user", "content": text}]}, {"Authorization": f"Bearer {KEY}"}
    async with aiohttp.request("POST", f"{url}/chat/completions", json=body, headers=headers) as reply:
        return (await reply.json())["choices"][0]["message"]["content"]


def calling(*steps):
    """Makes these calls in turn, and then repeats the last result."""

    def script(request):
        if len(request.calls) == len(steps):
            return request.last
        tool, arguments = steps[len(request.calls)]
        return Calls((f"mcp__fleetbus__{tool}", arguments))

    return script


async def test_it_opens_and_completes_handoffs_through_mcp(fleet, model, tmp_path):
    token = (await fleet.as_agent("support")).token
    async with gateway(tmp_path / "hermes", model, fleet, token) as url:
        task = {"to_department": "Tech", "title": "Export crashes", "context": "Click Export."}
        model.script = calling(("read_charter", {}), ("handoff_task", task))
        assert "H-1" in await tell(url, "The export crashes.")
        opened = await fleet.operator.handoff("H-1")
        assert (opened["from"], opened["to"], opened["status"]) == ("support", "tech", "blocked")

        model.script = calling(
            ("wait_for_work", {}),
            ("claim_handoff", {"handoff_id": "H-2"}),
            ("complete_handoff", {"handoff_id": "H-2", "resolution": "The customer has been told."}),
        )
        asked = len(model.requests)
        turn = asyncio.create_task(tell(url, "Do your department's work."))
        await until(lambda: model.requests[asked:], seconds=60)
        await fleet.operator.open("support", "Tell the customer")
        assert "The customer has been told." in await turn

    assert "Tell the customer" in model.requests[asked + 1].last
    done = await fleet.operator.handoff("H-2")
    assert (done["status"], done["claimed_by"]) == ("done", "agent:support")
    assert token not in str([request.body for request in model.requests])


@pytest.mark.parametrize("live", [False, True])
async def test_it_answers_as_a_profile_and_its_failure_is_no_answer(staffed, tmp_path, monkeypatch, live):
    async with Model(lambda _: "Hermes here.") as brain, gateway(tmp_path / "hermes", brain) as url:
        profile = {"base_url": url, "api_key_env": "HERMES_KEY"}
        fleet = await staffed({"support": profile}, environment={"HERMES_KEY": KEY})

        async def ask(text):
            count = len(await fleet.events("turn.ended"))
            await fleet.operator.say(text, to="support", conversation="c", live=live)

            async def ended():
                return len(await fleet.events("turn.ended")) > count

            await until(ended, seconds=90)
            return (await fleet.operator.messages("c"))[-1]

        assert (await ask("My name is Ida."))["text"] == "Hermes here."
        assert (await ask("Who am I?"))["role"] == "agent"
        request = brain.requests[-1]
        assert "You were raised by Hermes." in request.system and "at Acme" in request.system
        assert "My name is Ida." in str(request.messages)
        assert request.tools == []

        monkeypatch.setattr(models, "PATIENCE_S", 0)
        brain.script = lambda _: Invalid("The brain is out of order.")
        fleet.expected_dead_letters = 1
        assert (await ask("And now?"))["role"] == "fleet"
        assert "out of order" not in str(await fleet.operator.messages("c"))
