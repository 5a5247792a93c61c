import asyncio
import json
import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from services.platforms.slack.adapter import SCOPES
from tests.standins.rocketchat import RocketChatServer
from tests.standins.youtrack import YouTrack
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


async def test_doctor_tries_each_tool(box):
    notes = [sys.executable, str(Path(__file__).parents[1] / "tools/notes_server.py")]
    (box.folder / "pages").mkdir()
    (box.folder / "pages/old.txt").write_bytes("Café au lait".encode("cp1252"))
    async with YouTrack() as youtrack:
        for key in ("WEB", "OPS"):
            youtrack.project(key, key.title())
        section = {
            "url": youtrack.url,
            "projects": ["WEB", "OPS", "HR"],
            "defaults": {"OPS": {"Type": "Bugg"}},
        }
        servers = {"notes": {"command": notes, "env": ["NOTES_TOKEN"]}, "absent": {"command": ["./absent"]}}
        tools = {"youtrack": section, "knowledge": {"path": "pages"}, "mcp": servers}
        box.save({"departments": {"tech": {"owns": ["bugs"]}}, "tools": tools})
        secrets = {"YOUTRACK_TOKEN": youtrack.token, "NOTES_TOKEN": "the-notes-token"}
        report = await asyncio.to_thread(box.run, "doctor", **secrets)
        refused = await asyncio.to_thread(box.run, "doctor", YOUTRACK_TOKEN="wrong")

    for line in (
        "ok   youtrack: Signed in as fleet.",
        "ok   youtrack WEB: Web has the fields State,",
        "FIX  youtrack OPS: There is no Type 'Bugg'.",
        "FIX  youtrack HR: The token's account sees no such project.",
        "FIX  knowledge: old.txt is not UTF-8",
        "ok   mcp notes: Its tools: ",
        "FIX  mcp absent: The server is unavailable (its command cannot be run",
    ):
        assert line in report.stdout
    assert not any(secret in report.stdout + report.stderr for secret in secrets.values())
    assert "refuses the token in YOUTRACK_TOKEN" in refused.stdout and "youtrack WEB" not in refused.stdout
    assert "NOTES_TOKEN has no value" in refused.stdout


def test_a_flag_that_would_have_no_effect_is_refused(box):
    assert "needs --model" in box.error("init", "--base-url", box.url)
    assert "need --chat" in box.error("init", "--chat-url", box.url)
    assert "needs --admin" in box.error("init", "--chat", "slack", "--admin-in-chat", "U1", "--no-test")
    assert not box.charter.exists()


def test_the_wizard_asks_again_after_a_wrong_answer(box):
    answers = {
        "company's name": ["Acme"],
        "time zone, such": ["Warsaw", "Europe/Warsaw"],
        "Your name": ["Marta"],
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
    assert yaml.safe_load(box.charter.read_text())["company"] == "Acme"


def test_a_new_company_does_not_take_over_the_default_home_of_another_fleet(box):
    default = {"FLEETBUS_HOME": None, "XDG_DATA_HOME": box.folder}
    box.text("init", **default)
    assert not (box.folder / ".env").exists()

    box.charter.unlink()
    (box.folder / "fleetbus/redis").mkdir(parents=True)
    assert "Another fleet" in box.text("init", **default)
    assert f"running on {box.folder}/fleetbus-" in box.error("status", **default)


def test_a_providers_model_needs_only_its_key_and_any_other_a_server(box):
    assert "base_url" in box.error("init", "--model", "small", "--no-test")
    box.text("init", "--model", "anthropic:claude-sonnet-5-5", "--no-test", ANTHROPIC_API_KEY="the-key")
    assert "ANTHROPIC_API_KEY='the-key'" in (box.folder / ".env").read_text()


def test_the_slack_manifest_asks_for_the_scopes_that_the_adapter_needs():
    manifest = yaml.safe_load((Path(__file__).parents[3] / "docs/slack-manifest.yaml").read_text())
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == set(SCOPES)
