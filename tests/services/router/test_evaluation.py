import random
from pathlib import Path

import pytest

from schemas.charter import Charter
from schemas.charter_file import load_charter
from schemas.errors import FleetError
from services.router.evaluation import evaluate, lessons_of
from services.router.labelled import Labelled, read_labelled
from services.router.ranking import Ranker

DATA = Path(__file__).parents[4] / "shared" / "routing" / "clinc"
CHARTER = Charter.model_validate(
    {"departments": {"tech": {"owns": "bugs and crashes"}, "finance": {"owns": "paying invoices"}}}
)
LINES = '{"text": "A bug", "department": "tech"}\n{"text": "Zażółć", "department": null}\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="test.jsonl"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labelled(tmp_path / name, CHARTER)

    return read


@pytest.mark.skipif(not DATA.exists(), reason="The labelled requests are not beside this checkout.")
def test_examples_help_and_uneven_ones_do_no_harm(embedder):
    charter = load_charter(DATA / "fleet.yaml")
    requests = random.Random(1).sample(read_labelled(DATA / "test.jsonl", charter), 400)

    def measure(file):
        examples = read_labelled(DATA / file, charter) if file else []
        return evaluate(Ranker.of(charter, embedder, lessons_of(examples, embedder)), requests)

    alone, taught, uneven = map(measure, (None, "examples-50.jsonl", "examples-uneven.jsonl"))

    assert taught["accuracy"] > alone["accuracy"] + 0.03
    assert taught["precision"] > 0.95
    assert uneven["accuracy"] >= alone["accuracy"]


def test_each_figure_counts_what_it_names(embedder):
    requests = [
        Labelled("bugs and crashes", "tech"),
        Labelled("paying invoices", "finance"),
        Labelled("paying invoices", "tech"),
        Labelled("paying invoices", None),
    ]

    figures = evaluate(Ranker.of(CHARTER, embedder), requests)

    del figures["p50_ms"]
    shares = {"accuracy": 0.6667, "precision": 0.6667, "coverage": 1, "top_3": 1, "out_of_scope_refused": 0}
    assert figures == shares | {"requests": 4}


def test_the_only_department_owns_everything(embedder):
    charter = Charter.model_validate({"departments": {"tech": {"owns": "bugs"}}})

    assert Ranker.of(charter, embedder)("Anything at all").owner == "tech"


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("null", '"-"'),
        LINES.replace("text", "Text").replace("tech", "TECH").replace("null", '""'),
    ],
)
def test_however_the_file_is_saved_it_holds_the_same_requests(read, saved):
    assert read(saved) == [Labelled("A bug", "tech"), Labelled("Zażółć", None)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (LINES + '{"text": "A bug",', ":3: This line is not one whole JSON object"),
        ("[]", ":1: This line is not one whole JSON object"),
        (LINES + '{"text": " ", "department": "tech"}', ":3: 'text' is missing or empty"),
        (LINES + '{"text": "A bug"}', ":3: 'department' must be a name"),
        (LINES + '{"text": "A bug", "department": "teck"}', ":3: There is no department 'teck'. Did you"),
        (LINES + '{"text": "A \\ud83d", "department": "tech"}', ":3: This line is not one whole JSON object"),
        (LINES.encode("cp1250"), "is not UTF-8 text"),
        ("\n", "holds no requests"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_line(read, content, words):
    with pytest.raises(FleetError, match=words):
        read(content)


@pytest.mark.parametrize(
    "saved",
    [
        'text,department\n"A bug\nIt; fails, badly",tech\n',
        '\ufeffId;Subject;Description;Group\r\n\r\n7;A bug;"It; fails, badly";Tech\r\n;;;\r\n',
        'Summary,Description,Custom field (Team)\nA bug,"It; fails, badly",Tech\n',
        "Tickets in March\n\nTemat\tOpis\tDział\nA bug\tIt; fails, badly\t TECH \n",
    ],
)
def test_a_help_desks_or_a_spreadsheets_export_is_read(read, saved):
    assert read(saved, "export.csv") == [Labelled("A bug\nIt; fails, badly", "tech")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('text,department\n"Two\nlines",tech\nA bug,teck\n', ":4: There is no department 'teck'"),
        ("text,owner\nA bug,tech\n", ":1: The header has no 'department' column"),
        ("id,department\n1,tech\n", ":1: The header has no 'text' column"),
        ("text,department\n", ":1: It holds no requests"),
        ("department,text\ntech,A bug, a bad one\n", ":2: This row has more cells"),
        ('text,department\n"A bug,tech\nAnother,tech\n', ":2: A quoted cell"),
        ("text,department\nA bug\n", ":2: 'department' must be a name"),
    ],
)
def test_a_mistake_in_an_export_is_named_with_its_line(read, content, words):
    with pytest.raises(FleetError, match=words):
        read(content, "export.csv")
