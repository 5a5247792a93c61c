import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from schemas.errors import FleetError
from services.cli.hermes.importing import import_profile
from services.cli.site import Site
from tests.support.fleet import CHARTER
from tests.support.processes import Sandbox
from tests.support.waiting import until

HERMES = os.environ.get("TEST_HERMES")
SECRETS = (
    "from-dot-env-123",
    "from-config-456",
    "from-header-789",
    "from-login-012",
    "from-url-345",
    "sk-" + "x" * 24,
)
DAILY = {"name": "Daily report!", "prompt": "Report", "schedule": {"kind": "cron", "expr": "0 9 * * 1-5"}}
JOBS = [
    DAILY | {"skills": ["refunds"], "script": None, "repeat": {"times": None, "completed": 3}},
    DAILY | {"schedule": {"kind": "interval", "minutes": 120}, "prompt": f"Use {SECRETS[0]}"},
    DAILY | {"name": "shell", "script": "disk.sh"},
    DAILY | {"name": "paused", "enabled": False},
    DAILY | {"name": "once", "schedule": {"kind": "once", "run_at": "2030-01-01T09:00:00+01:00"}},
    DAILY | {"name": "seconds", "schedule": {"kind": "cron", "expr": "0 9 * * * 30"}},
]
CONFIG = {
    "model": {
        "provider": "custom",
        "default": "m",
        "base_url": "http://127.0.0.1:1/v1",
        "api_key": SECRETS[1],
    },
    "timezone": "Europe/Warsaw",
    "mcp_servers": {"docs": {"headers": {"Authorization": f"Bearer {SECRETS[2]}"}}},
}
FILES = {
    "SOUL.md": f"\ufeffBe kind.\r\nLog in with {' or '.join(SECRETS)}.",
    ".env": f"export SHOP_TOKEN='{SECRETS[0]}'\nDB=postgres://me:{SECRETS[4]}@db",
    "auth.json": json.dumps(
        {"credential_pool": {"nous": [{"label": "Refunding", "access_token": SECRETS[3]}]}}, indent="\t"
    ),
    "config.yaml": yaml.safe_dump(CONFIG),
    "cron/jobs.json": json.dumps({"jobs": JOBS}),
    "memories/MEMORY.md": f"Link tickets\r\n§\r\nThe shop takes {SECRETS[0]}\n§\n{'long ' * 150}",
    "memories/USER.md": "Nina likes tea",
    "skills/money/refunds/SKILL.md": "---\nname: refunds\ndescription: Refunding\n---\nAsk first.",
    "skills/money/refunds/scripts/pay.sh": "pay",
    "skills/.archive/old/SKILL.md": "Old.",
}


def hermes_folder(parent, files):
    for path, text in files.items():
        (file := parent / "helper" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return parent / "helper"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def site_in(folder):
    (folder / "fleet.yaml").write_text(CHARTER)
    return Site({"FLEETBUS_FLEET": str(folder / "fleet.yaml"), "FLEETBUS_HOME": str(folder / "home")})


def test_a_profile_is_taken_without_its_secrets_and_with_no_fleet_running(tmp_path):
    with Sandbox(CHARTER) as box:
        made = box.json("profile", "import", hermes_folder(tmp_path, FILES), "--person", "Nina")
        written = b"".join(contents(box.folder).values())
        assert "already" in box.error("profile", "import", tmp_path / "helper")

    assert b"Nina likes tea" in written and not any(secret.encode() in written for secret in SECRETS)
    assert made["soul"] == f"Be kind.\nLog in with {' or '.join(['[secret]'] * len(SECRETS))}."
    assert (made["skills"], made["memories"]) == ([{"name": "refunds", "description": "Refunding"}], 5)
    assert (made["model"], made["key_variable"]) == ("m", "HERMES_HELPER_KEY")
    assert [list(each.values()) for each in made["settings"]["routines"].values()] == [
        ["0 9 * * 1-5", "Load the skill refunds.\nReport", "Europe/Warsaw"],
        ["every 120m", "Use [secret]", "Europe/Warsaw"],
    ]
    left = "\n".join(made["not_taken"])
    for thing in ("MCP servers", "'shell'", "'paused'", "'once'", "'seconds'", "beside skills/money/refunds"):
        assert thing in left


async def test_the_agent_has_its_notes_with_everyone_and_the_users_facts_with_one(staffed, model, tmp_path):
    fleet = await staffed()
    config = yaml.safe_dump({"model": {"provider": "custom", "default": "helper", "base_url": model.url}})
    folder = hermes_folder(tmp_path / "hermes", FILES | {"config.yaml": config})
    await import_profile(fleet.site, folder, "helper", "nina")
    await fleet.apply(fleet.charter_file.read_text())
    await fleet.start("agent")

    for person in ("nina", "sam"):
        await (await fleet.as_person(person)).say("hello", to="helper")
        await until(lambda: model.requests, 60)
        prompt = model.requests.pop().system
        assert all(words in prompt for words in ("Be kind.", "refunds: Refunding", "Link tickets"))
        assert ("Nina likes tea" in prompt) == (person == "nina")


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        ({"provider": "anthropic", "default": "anthropic/big"}, "anthropic:big"),
        ({"provider": "gemini", "default": "big", "base_url": ""}, "google:big"),
        (
            {"provider": "auto", "default": "a/b", "base_url": "https://openrouter.ai/api/v1"},
            "openrouter:a/b",
        ),
        ({"provider": "custom", "default": "big", "base_url": "https://me:hunter2@example.com"}, None),
        ({"provider": "nous", "default": "big"}, None),
        ("big", None),
    ],
)
async def test_a_model_is_taken_or_listed_and_never_guessed(tmp_path, given, taken):
    folder = hermes_folder(tmp_path, {"config.yaml": yaml.safe_dump({"model": given})})
    made = await import_profile(site_in(tmp_path), folder, "helper", "operator")
    assert made["model"] == taken and ("The model" in str(made["not_taken"])) == (taken is None)
    assert "hunter2" not in str(made)


@pytest.mark.parametrize(
    ("path", "broken"),
    [
        ("cron/jobs.json", FILES["cron/jobs.json"][:90]),
        ("cron/jobs.json", ""),
        ("cron/jobs.json", '{"jobs": [{"name": "a"}]}'),
        ("config.yaml", 'model: {api_key: "from-con'),
        ("config.yaml", "mod"),
        ("auth.json", '{"access_token": "from-log'),
        ("memories/USER.md", "Nina zażółć".encode()[:-1]),
        ("skills/money/refunds/SKILL.md", b"\0" * 20),
    ],
)
async def test_a_half_written_folder_changes_nothing(tmp_path, path, broken):
    site, folder = site_in(tmp_path), hermes_folder(tmp_path, FILES | {path: broken})
    before = contents(tmp_path)
    with pytest.raises(FleetError, match=path) as refusal:
        await import_profile(site, folder, "helper", "operator")
    assert contents(tmp_path) == before and "from-" not in str(refusal.value)


LEARNING = """
from tools.memory_tool import load_on_disk_store
from tools.skill_manager_tool import skill_manage
store = load_on_disk_store()
for target, text in (("memory", "Link tickets"), ("memory", "Two\\nlines"), ("user", "Likes tea")):
    assert store.add(target, text)["success"]
skill = "---\\nname: refunds\\ndescription: Refunding\\n---\\nAsk first."
assert '"success": true' in skill_manage("create", "refunds", content=skill, category="money")
"""


@pytest.mark.skipif(not HERMES, reason="Set TEST_HERMES to the `hermes` command of hermes-agent 0.19.0.")
async def test_a_profile_that_the_real_hermes_made_is_imported(fleet, tmp_path):
    folder, stock = tmp_path / "user/.hermes/profiles/helper", tmp_path / "stock"
    hermes_folder(stock, {"SKILL.md": "---\nname: helper\ndescription: It comes with Hermes.\n---\nRun it."})

    def run(*words, home=folder):
        place = {"HOME": tmp_path / "user", "HERMES_HOME": home, "HERMES_BUNDLED_SKILLS": stock}
        subprocess.run(words, env=place | {"PATH": os.defpath}, check=True, timeout=120)

    def make():
        run(HERMES, "profile", "create", "helper", "--no-alias", home=folder.parents[1])
        config = {"model.provider": "anthropic", "model.default": "big", "timezone": "Europe/Warsaw"}
        for key, value in (config | {"ANTHROPIC_API_KEY": SECRETS[0]}).items():
            run(HERMES, "config", "set", key, value)
        for name, schedule in {"daily": "0 9 * * 1-5", "often": "every 2h", "soon": "30m"}.items():
            run(HERMES, "cron", "create", schedule, f"Report with {SECRETS[0]}", "--name", name)
        run(Path(HERMES).with_name("python"), "-c", LEARNING)

    await asyncio.to_thread(make)
    made = await import_profile(fleet.site, folder, "helper", "nina")

    assert (made["model"], made["soul"]) == ("anthropic:big", (folder / "SOUL.md").read_text().strip())
    assert made["skills"] == [{"name": "refunds", "description": "Refunding"}]
    routines = made["settings"]["routines"]
    assert {name: each["schedule"] for name, each in routines.items()} == {
        "daily": "0 9 * * 1-5",
        "often": "every 120m",
    }
    assert [(event.data.scope, event.data.text) for event in await fleet.events("memory.kept")] == [
        ("everyone", "Link tickets"),
        ("everyone", "Two lines"),
        ("person:nina", "Likes tea"),
    ]
    assert "'soon'" in str(made["not_taken"]) and "came with Hermes" in str(made["not_taken"])
    assert SECRETS[0] in (folder / ".env").read_text() and SECRETS[0] not in fleet.charter_file.read_text()
