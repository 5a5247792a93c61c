import pytest

from schemas.charter_file import load_charter
from services.profiles.folder import ProfileFolder
from tests.support.processes import Sandbox

SKILL = "---\nname: refunds\ndescription: Refunding\n---\nAsk first.\n"


def folder_with(parent, path, content):
    folder = ProfileFolder(parent / "fleet.yaml", "support")
    (file := folder.path / path).parent.mkdir(parents=True)
    file.write_bytes(content)
    return folder


@pytest.mark.parametrize("text", [SKILL, f"\ufeff{SKILL}", SKILL.replace("\n", " \r\n"), f"\n\n{SKILL}"])
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, text):
    skill = folder_with(tmp_path, "Skills/Refunds/Skill.MD", text.encode()).skills()["refunds"]
    assert (skill.description, skill.body) == ("Refunding", "Ask first.")


@pytest.mark.parametrize(("content", "why"), [(b"", "is empty"), (SKILL.encode("utf-16"), "not UTF-8")])
def test_a_skill_that_cannot_be_used_is_left_out_and_the_log_says_why(tmp_path, caplog, content, why):
    assert folder_with(tmp_path, "skills/refunds/SKILL.md", content).skills() == {}
    assert why in caplog.text


def test_the_example_needs_no_key_and_each_profile_is_ready_for_its_model():
    with Sandbox() as box:
        box.text("example", "new")
        assert "exists already" in box.error("example", "new")
        file = box.folder / "new/fleet.yaml"
        assert load_charter(file).agents == {}

        file.write_text(file.read_text(encoding="utf-8").replace("# model:", "model:"), encoding="utf-8")
        charter = load_charter(file)
        assert charter.agents.keys() == charter.departments.keys()
        for name, profile in charter.agents.items():
            folder = ProfileFolder(file, name)
            assert profile.name and profile.emoji and profile.color and folder.soul() and folder.skills()


def test_a_description_that_is_no_valid_yaml_is_read_as_written(tmp_path):
    content = SKILL.replace("Refunding", "Use when: a refund is due").encode()
    skill = folder_with(tmp_path, "skills/refunds/SKILL.md", content).skills()["refunds"]
    assert skill.description == "Use when: a refund is due"
