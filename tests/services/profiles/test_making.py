from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas.charter import OPERATOR
from schemas.charter_file import load_charter
from schemas.errors import FleetError
from services.profiles import catalog, making
from services.views.access import Viewer

START = """# Ours.
people: {sam: {}, nina: {}}
departments:
  support: {owns: [replies], members: [sam]}  # the first
"""
KEYED = f"""{START}profiles:
  support:
    name: Sunny
    model: anthropic:big
    api_key_env: SUPPORT_KEY
    fallback: {{model: "openai:small", api_key_env: SPARE_KEY}}
    allow: []
    routines: {{daily: {{schedule: every 1d, prompt: Report}}}}
"""
LAYOUTS = {
    "no section": START,
    "no last newline": START.rstrip(),
    "empty section": f"{START}profiles:  # none yet\n  # later\ncompany: Acme\n",
    "empty at the end": f"{START}profiles:",
    "empty braces": f"{START}profiles: {{}}  # none yet\n",
    "null": f"{START}Profiles: ~\n",
    "braces": f"{START}profiles: {{support: {{name: S}}}}  # one\n",
    "last": KEYED,
    "in the middle": f"{KEYED}    # model: other\n\n# About us.\ncompany: Acme\n",
    "deep": f"{START}profiles:\n      support:\n            name: |\n              # S\n\ncompany: A\n",
    "document marks": f"---\n{KEYED}...\n",
    "json": '{"departments": {"support": {"owns": ["replies"]}}}',
    "windows": "\ufeff" + KEYED.replace("\n", "\r\n"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text=KEYED, actor=OPERATOR):
        file = tmp_path / "fleet.yaml"
        file.write_bytes(text.encode())
        return Viewer(actor, load_charter(file)), file

    return save


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_entry_is_added_to_any_layout_and_comments_stay(saved, layout):
    text = LAYOUTS[layout]
    viewer, file = saved(text)
    looks = {"name": 'No: "#1"\nmodel: x', "emoji": "🔎", "color": "#112233"}
    made = making.create(viewer, file, "Research", looks)

    assert made["settings"] == looks and made["soul"]
    after = file.read_bytes().decode()
    assert all(line.partition("#")[2] in after for line in text.split("\n"))
    assert (after.count("\r") == after.count("\n") > 0) == (layout == "windows")


def test_the_charter_keeps_its_mode_and_link(saved, tmp_path):
    viewer, file = saved()
    real = file.rename(tmp_path / "real.yaml")
    real.chmod(0o600)
    file.symlink_to(real)
    making.create(viewer, file, "research", {})
    assert "research:" in real.read_text(encoding="utf-8")
    assert file.is_symlink() and real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("actor", "name", "settings", "why"),
    [
        ("sam", "new", {}, "Only an admin"),
        (OPERATOR, "SUPPORT", {}, "already"),
        (OPERATOR, "../new", {}, "letters, digits"),
        (OPERATOR, "new", {"model": "gpt"}, "PROVIDER:NAME"),
        (OPERATOR, "new", {"color": "red"}, "colour"),
        (OPERATOR, "new", {"api_key_env": "sk-" + "a" * 30}, "API key written in place"),
    ],
)
def test_a_refusal_changes_nothing(saved, tmp_path, actor, name, settings, why):
    viewer, file = saved(actor=actor)
    before = contents(tmp_path)
    with pytest.raises(FleetError, match=why):
        making.create(viewer, file, name, settings)
    assert contents(tmp_path) == before


def test_a_clone_takes_instructions_and_limits_but_no_key_or_stray_file(saved, tmp_path):
    viewer, file = saved()
    source = tmp_path / "profiles/support"
    (source / "skills/refunds").mkdir(parents=True)
    (source / "skills/refunds/skill.md").write_text("---\ndescription: Refunding\n---\nAsk first.")
    (source / "soul.md").write_text("Be kind.")
    for stray in (".env", "skills/refunds/token.txt"):
        (source / stray).write_text("hunter2")

    made = making.clone(viewer, file, "Support", "second")

    assert made["settings"] == {"model": "anthropic:big", "fallback": {"model": "openai:small"}, "allow": []}
    assert (made["soul"], made["skills"]) == ("Be kind.", [{"name": "refunds", "description": "Refunding"}])
    assert not any(b"hunter2" in (each or b"") for each in contents(source.with_name("second")).values())


def test_a_folder_that_is_there_is_never_overwritten(saved, tmp_path):
    viewer, file = saved()
    (folder := tmp_path / "profiles/mine").mkdir(parents=True)
    (folder / "SOUL.md").write_text("Mine.")
    with pytest.raises(FleetError, match="exists already"):
        making.clone(viewer, file, "support", "mine")
    assert making.create(viewer, file, "mine", {})["soul"] == "Mine."


def test_additions_at_once_all_arrive(saved):
    viewer, file = saved()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda number: making.create(viewer, file, f"p{number}", {}), range(6)))
    assert len(load_charter(file).profiles) == 7


def test_instructions_are_for_members_and_a_closed_profile_is_hidden(saved):
    assert "soul" in catalog.describe(*saved(actor="sam"), "support")
    assert "soul" not in catalog.describe(*saved(START, actor="nina"), "support")
    assert catalog.every(saved(actor="nina")[0]) == []
