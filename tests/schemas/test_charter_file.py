import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas import limits
from schemas.charter import Charter
from schemas.charter_file import CharterError, LocalCharter, load_charter
from schemas.errors import FleetError
from schemas.sections import milliseconds
from services.cli.setup.example import example_charter

# Every key that hermes-owners reads, in each of its forms.
HERMES_OWNERS = """\
# A made-up bakery.
company: Crumb & Co

departments:
  counter:
    profile: front
    owns:
      - Orders from walk-in customers
    does_not_own:
      - Broken ovens
    escalates_to: workshop

  workshop:
    initial_status: ready
    handoff: delegate   # ends the work itself
    owns:
      - Ovens, mixers and vans
    does_not_own: []
    escalates_to: [counter]
    notification_webhook: https://chat.example.com/hooks/abc/def
    intake: |
      Switch it off first.
      Then find the cause.
"""
TECH = "departments:\n  tech:\n    owns: bugs\n"
KEY = "sk-" + "x" * 30


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "fleet.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_charter(file)

    return load


@pytest.fixture
def mistakes(load):
    def mistakes(content):
        with pytest.raises(CharterError) as raised:
            load(content)
        return raised.value.mistakes

    return mistakes


def test_a_hermes_owners_charter_loads_unchanged(load):
    charter = load(HERMES_OWNERS)

    counter, workshop = charter.departments.values()
    assert charter.company == "Crumb & Co"
    assert (counter.initial_status, counter.handoff) == ("blocked", "stage")
    assert (workshop.initial_status, workshop.handoff) == ("ready", "delegate")
    assert (counter.escalates_to, workshop.escalates_to) == (("workshop",), ("counter",))
    assert workshop.intake == ("Switch it off first.\nThen find the cause.",)
    assert (charter.profile_of("counter"), charter.profile_of("workshop")) == ("front", "workshop")
    assert charter.addressee("Front") == "counter"


def test_the_example_loads():
    assert len(load_charter(example_charter()).departments) == 6


def test_a_published_charter_keeps_its_version_and_not_its_webhook(load):
    charter = load(HERMES_OWNERS)

    published = charter.model_dump(mode="json", exclude_defaults=True)

    assert "chat.example.com" not in str(published)
    assert Charter.model_validate(published).version == charter.version
    assert Charter.model_validate(published).departments["workshop"].has_webhook


@pytest.mark.parametrize(
    "saved",
    [
        HERMES_OWNERS.encode("utf-8-sig"),
        HERMES_OWNERS.replace("\n", "\r\n"),
        "---\n" + HERMES_OWNERS,
        HERMES_OWNERS.replace("owns:", "Owns:").replace("ready", "Ready").replace("to: work", "to: Work"),
        HERMES_OWNERS.replace("      - Broken ovens", "      -\n      - Broken ovens"),
        HERMES_OWNERS + "    sla:\npeople:\n",
        HERMES_OWNERS.replace("profile: front", 'profile: front\n    intake: ""'),
        HERMES_OWNERS.replace(" ", "\N{NO-BREAK SPACE}"),
    ],
    ids=[
        "bom",
        "crlf",
        "document start",
        "letter case",
        "empty item",
        "blank values",
        "empty text",
        "nbsp",
    ],
)
def test_however_it_is_saved_it_is_the_same_charter(load, saved):
    assert load(saved).version == load(HERMES_OWNERS).version


def test_accents_are_the_same_however_they_are_encoded(load):
    text = "departments:\n  księgowość: {owns: café bills}\n  tech: {owns: bugs, escalates_to: księgowość}"

    assert load(unicodedata.normalize("NFD", text)) == load(text)


def test_values_mean_what_they_say(load):
    charter = load("people:\n  no: {rocketchat: 007}\ndepartments:\n  on: {owns: [1.10], members: no}")

    assert charter.people["no"].rocketchat == "007"
    assert charter.departments["on"].owns == ("1.10",)


def test_departments_can_share_keys_through_an_anchor(load):
    charter = load("departments:\n  a: &usual {owns: this, sla: 4h}\n  b: {<<: *usual, owns: that}")

    assert (charter.departments["b"].owns, charter.departments["b"].sla) == (("that",), "4h")


def test_a_department_is_found_in_any_case_and_shown_as_written(load):
    charter = load("departments:\n  DevOps: {owns: a}\n  hr: {owns: b}\n  it_desk: {owns: c}")

    assert charter.department(" DEVOPS ") == "devops"
    assert [charter.label(name) for name in charter.departments] == ["DevOps", "HR", "It desk"]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (TECH + "    escalate_to: tech", 4, "unknown key 'escalate_to'. Did you mean 'escalates_to'?"),
        ("departments:\n  tech:\n    onws: bugs", 3, "Did you mean 'owns'?"),
        (TECH + "compny: Acme", 4, "Did you mean 'company'?"),
        (TECH + "people:\n  sam: {admn: true}", 5, "Did you mean 'admin'?"),
        (TECH + "    owns: more", 4, "'owns' is a duplicate of the key on line 3"),
        (TECH + "  Tech:\n    owns: more", 4, "'tech' is a duplicate of the key on line 2"),
        (TECH + "  sales:\n    owns: a\n    escalates_to: teck", 6, "'teck'. Did you mean 'tech'?"),
        (TECH + "    escalates_to: tech", 4, "escalates to itself"),
        (TECH + "    members:\n    - sam\n    - petr\npeople: {sam: , peter: }", 6, "Did you mean 'peter'?"),
        (TECH + "    members:\n    -\n    - petr\npeople: {peter: }", 6, "Did you mean 'peter'?"),
        (TECH + "    initial_status: open", 4, "'blocked' or 'ready'"),
        (TECH + "    sla: 4", 4, "such as 30m, 4h or 2d"),
        (TECH + "    notification_webhook: example.com/hook", 4, "http:// or https://"),
        (TECH + "    notification_webhook_env: https://example.com/hook", 4, "never the secret itself"),
        (TECH + "timezone: Europe/Warsow", 4, "Did you mean 'Europe/Warsaw'?"),
        (TECH + "timezone: europe/warsaw", 4, "Did you mean 'Europe/Warsaw'?"),
        (TECH + "timezone: utc", 4, "Did you mean 'UTC'?"),
        (TECH + "people:\n  operator: {}", 5, "Choose another id"),
        (TECH + "  a/b:\n    owns: this", 4, "must be a name"),
        (TECH + "  sales:\n    sla: 1h", 4, "'departments.sales.owns' is missing"),
        (TECH + "  sales:\n    owns: []", 5, "'departments.sales.owns' is missing or empty"),
        (TECH + "  sales:\n    owns:\n    - Billing: refunds", 6, "Put quotes around"),
        (TECH + "  sales: quotes", 4, "Check the indentation"),
        (TECH + "\tsla: 4h", 4, "Indent with spaces"),
        (TECH + "    intake: a\x0bb", 4, "control character"),
        (TECH.encode("utf-16"), 1, "Save the file as UTF-8"),
        (TECH.encode() + "    intake: café au lait".encode("cp1252"), 4, "Save the file as UTF-8"),
        (TECH + '    intake: "\\ud83d"', 4, "half a character"),
        (TECH + '    intake: "\\UFFFFFFFF"', 1, "names no character"),
        (TECH + "---\n" + TECH, 4, "another document"),
        ("", 1, "'departments' is missing"),
    ],
)
def test_a_mistake_gets_its_line_and_what_to_do(mistakes, content, line, words):
    ((found, sentence),) = mistakes(content)

    assert words in sentence
    assert found == line


def test_every_mistake_is_listed_with_its_file(load, tmp_path):
    with pytest.raises(CharterError) as raised:
        load(TECH + "    sla: soon\n    handof: stage")

    places = [line.partition(": ")[0] for line in str(raised.value).splitlines()]
    assert places == [f"{tmp_path}/fleet.yaml:4", f"{tmp_path}/fleet.yaml:5"]


@pytest.mark.parametrize(
    "entry",
    [f"api_key: {KEY}", f"api_key_env: {KEY}", f"model: {KEY}", f"allow: [{KEY}]", "token: " + "x" * 9],
)
def test_a_key_written_in_place_is_refused_and_not_repeated(mistakes, entry):
    ((line, sentence),) = mistakes(f"{TECH}profiles:\n  tech:\n    {entry}")

    assert line == 6
    assert ".env" in sentence
    assert "xxxx" not in sentence


def test_a_file_that_is_missing_or_too_large_is_refused(load, tmp_path):
    with pytest.raises(FleetError, match="There is no charter at"):
        load_charter(tmp_path / "absent.yaml")
    with pytest.raises(FleetError, match="cannot be read: Is a directory"):
        load_charter(tmp_path)
    with pytest.raises(FleetError, match="larger than the 1,048,576 bytes"):
        load(TECH + "#" * limits.CHARTER_BYTES)


@pytest.mark.parametrize("content", ["a: " + "[" * 30 + "]" * 30, "a: " + "[" * 900, "a: &loop [*loop]"])
def test_deep_nesting_is_refused(mistakes, content):
    assert mistakes(content) == [(1, "values are nested more than 20 deep.")]


def test_anchors_that_multiply_are_refused(mistakes):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 10)]

    ((_, sentence),) = mistakes("\n".join(["l0: &l0 x", *levels]))

    assert "more than 100,000 keys and values" in sentence


@settings(max_examples=200)
@given(
    at=st.integers(0, len(HERMES_OWNERS)),
    cut=st.integers(0, 30),
    typed=st.text(" \n\t:-[]{}&*!?|<'\"\\#aé\u00a0\0", max_size=4),
)
def test_any_slip_of_the_hand_loads_or_is_explained(tmp_path_factory, at, cut, typed):
    file, text = tmp_path_factory.getbasetemp() / "slip.yaml", HERMES_OWNERS
    file.write_text(text[:at] + typed + text[at + cut :], encoding="utf-8")

    try:
        assert load_charter(file).departments
    except CharterError as error:
        assert error.mistakes
        assert all(1 <= line <= text.count("\n") + 5 for line, _ in error.mistakes)


@pytest.mark.parametrize(("text", "ms"), [("90s", 90_000), ("1H 30m", 5_400_000), ("0.5 days", 43_200_000)])
def test_durations(text, ms):
    assert milliseconds(text) == ms


@pytest.mark.parametrize("text", ["", "4", "0s", "-1h", "1,5h", "500ms", "1 month", "9999d"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="must be a duration"):
        milliseconds(text)


def test_a_workers_own_file_is_followed_and_the_last_good_one_kept(tmp_path):
    file = tmp_path / "fleet.yaml"
    local, seen = LocalCharter(file), []

    for second, text in enumerate([TECH, "departments: [", TECH.replace("tech", "sales")]):
        file.write_text(text)
        os.utime(file, (second, second))
        seen += local.current().departments

    assert seen == ["tech", "tech", "sales"]
