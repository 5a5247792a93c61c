"""Files past a limit, through the real command, with little memory and little processor time."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from schemas.charter_file import CharterError, load_charter

TECH = "departments: {tech: {owns: x}}\n"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
CHARTERS = {
    "aliases of aliases": (LAUGHS, "more than 100,000 keys and values"),
    "aliases of blanks": (f"a: &a [{'~,' * 2000}]\nb: [{'*a,' * 2000}]", "more than 100,000 keys and values"),
    "aliases of a long text": (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 2000}]", "4,000,000 characters"),
    "wide": (f"a: [{'x,' * 500_000}]", "more than 100,000 keys and values"),
    "deep": ("a: " + "[" * 1_000_000, "nested more than 20 deep"),
}


def capped(folder, *words):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1024**3, 1024**3))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command, home = Path(sys.executable).with_name("fleetbus"), {"FLEETBUS_HOME": str(folder / "home")}
    done = subprocess.run(
        [command, *words], cwd=folder, env=home, preexec_fn=cap, capture_output=True, text=True
    )
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("name", CHARTERS)
def test_a_charter(tmp_path, name):
    text, sentence = CHARTERS[name]
    (tmp_path / "fleet.yaml").write_text(TECH + text)
    assert sentence in capped(tmp_path, "check")


def test_a_soul_with_no_end(tmp_path):
    (tmp_path / "fleet.yaml").write_text(TECH)
    (tmp_path / "profiles" / "tech").mkdir(parents=True)
    (tmp_path / "profiles" / "tech" / "SOUL.md").symlink_to("/dev/zero")
    assert "is larger than" in capped(tmp_path, "profile", "show", "tech")


@pytest.mark.parametrize(
    ("values", "sentence"),
    [("[]," * 400_000, "over 1,000,000"), ("[" * 300 + "]" * 300, "JSON")],
    ids=("wide", "deep"),
)
def test_a_line_of_examples(tmp_path, values, sentence):
    (tmp_path / "fleet.yaml").write_text(TECH)
    (tmp_path / "past.jsonl").write_text(f'{{"text": "a", "department": "tech", "more": [{values}]}}')
    assert sentence in capped(tmp_path, "route", "--eval", "past.jsonl")


def test_only_the_first_mistakes_are_named(tmp_path):
    (file := tmp_path / "fleet.yaml").write_text(TECH + "".join(f"key{n}: x\n" for n in range(100)))
    with pytest.raises(CharterError) as caught:
        load_charter(file)
    assert [line for line, _ in caught.value.mistakes] == list(range(2, 22))
