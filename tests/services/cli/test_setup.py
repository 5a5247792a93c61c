import asyncio
import json
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest
import yaml

from services.platforms.slack.adapter import SCOPES
from tests.standins.rocketchat import RocketChatServer
from tests.support.processes import FLEETBUS, Sandbox


@pytest.fixture
def box():
    with Sandbox() as sandbox:
        sandbox.charter.unlink()
        yield sandbox


async def test_a_script_sets_up_a_fleet_and_doctor_names_what_is_then_wrong(box, model):
    model.key = "the 'model' key"
    with RocketChatServer() as chat:
        chat.add_user("marta")
        bot = chat.account()
        words = ["init", "--company", "Acme", "--admin", "Marta Nowak", "--admin-in-chat", "@marta"]
        words += ["--department", "Tech: bugs; outages", "--model", "small", "--base-url", model.url]
        words += ["--chat", "Rocket.Chat", "--chat-url", bot["url"], "--chat-user-id", bot["user_id"]]

        error = await asyncio.to_thread(box.error, *words, MODEL_API_KEY=model.key, ROCKETCHAT_TOKEN="wrong")
        assert "Nothing was written" in error and not box.charter.exists()
        await asyncio.to_thread(box.text, *words, MODEL_API_KEY=model.key, ROCKETCHAT_TOKEN=bot["token"])

        assert (box.folder / ".env").stat().st_mode & 0o777 == 0o600
        text = box.charter.read_text()
        assert bot["token"] not in text and model.key not in text
        assert "exists already" in box.error("init")
        charter = yaml.safe_load(text)
        charter["departments"]["tech"]["channel"] = "rocketchat:#tech"
        box.save(charter)
        report = await asyncio.to_thread(box.run, "doctor", "--json")

    failed = [check for check in json.loads(report.stdout)["checks"] if not check["ok"]]
    assert report.returncode == 1 and [check["subject"] for check in failed] == ["rocketchat #tech"]
    assert "/invite" in failed[0]["detail"]


def test_the_wizard_asks_again_after_a_wrong_answer(box):
    answers = {
        "company's name": ["Acme", ""],
        "time zone, such": ["Warsaw", "Europe/Warsaw"],
        "Your name": ["Marta", "Marta"],
        "Department: ": ["sales", "sales: quotes", ""],
        "agents' model": [""],
        "Your chat": [""],
    }
    ours, theirs = pty.openpty()
    environment = os.environ | {"FLEETBUS_HOME": str(box.home)}
    with subprocess.Popen(
        [*FLEETBUS, "init"], cwd=box.folder, env=environment, stdin=theirs, stdout=theirs, stderr=theirs
    ) as wizard:
        shown = unanswered = ""
        while "fleetbus up" not in shown:
            assert select.select([ours], [], [], 30)[0], shown
            shown += (part := os.read(ours, 4096).decode())
            unanswered += part
            if unanswered.endswith(": "):
                question = next(words for words in answers if words in unanswered.splitlines()[-1])
                os.write(ours, f"{answers[question].pop(0)}\n".encode())
                unanswered = ""
    os.close(ours), os.close(theirs)
    assert wizard.returncode == 0 and "no time zone 'Warsaw'" in shown and "Say what 'sales' owns" in shown
    assert box.json("check")["departments"] == ["sales"]


def test_the_slack_manifest_asks_for_the_scopes_that_the_adapter_needs():
    manifest = yaml.safe_load((Path(__file__).parents[3] / "docs/slack-manifest.yaml").read_text())
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == set(SCOPES)
