from functools import cache
from pathlib import Path

import pytest

from schemas.charter import Charter
from schemas.charter_file import load_charter
from schemas.errors import FleetError
from schemas.settings import Settings
from services.encoding.encoder import Encoder
from services.encoding.model_files import encoder_folder
from services.router.evaluation import Labelled, by_department, evaluate, read_labelled
from services.router.ranking import Ranker

DATA = Path(__file__).parents[4] / "shared" / "routing"
CHARTER = Charter.model_validate(
    {"departments": {"tech": {"owns": "bugs and crashes"}, "finance": {"owns": "paying invoices"}}}
)
LINES = '{"text": "A bug", "department": "tech"}\n{"text": "Zażółć", "department": null}\n'


@pytest.fixture(scope="module")
def encode():
    return cache(Encoder(encoder_folder(Settings().encoder)))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "test.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labelled(tmp_path / "test.jsonl", CHARTER)

    return read


@pytest.mark.skipif(not DATA.exists(), reason="The labelled requests are not beside this checkout.")
@pytest.mark.parametrize(
    ("name", "examples", "expected"),
    [
        ("clinc", None, [0.859, 0.979, 0.654, 0.974, 0.867]),
        ("clinc", "examples-50.jsonl", [0.901, 0.981, 0.717, 0.984, 0.873]),
        ("tickets", None, [0.422, 0.650, 0.341, 0.709, None]),
        ("tickets", "examples-50.jsonl", [0.587, 0.865, 0.349, 0.841, None]),
    ],
)
def test_it_matches_the_reference_figures(encode, name, examples, expected):
    charter = load_charter(DATA / name / "fleet.yaml")
    past = by_department(read_labelled(DATA / name / examples, charter)) if examples else None

    figures = evaluate(Ranker(charter, encode, past), read_labelled(DATA / name / "test.jsonl", charter))

    names = ("accuracy", "precision", "coverage", "top_3", "out_of_scope_refused")
    # A quantised model's last digits depend on the processor.
    assert [figures[each] for each in names] == pytest.approx(expected, abs=0.015)


def test_each_figure_counts_what_it_names(encode):
    requests = [
        Labelled("bugs and crashes", "tech"),
        Labelled("paying invoices", "finance"),
        Labelled("paying invoices", "tech"),
        Labelled("paying invoices", None),
    ]

    figures = evaluate(Ranker(CHARTER, encode), requests)

    del figures["p50_ms"]
    shares = {"accuracy": 0.6667, "precision": 0.6667, "coverage": 1, "top_3": 1, "out_of_scope_refused": 0}
    assert figures == shares | {"requests": 4}


def test_the_only_department_owns_everything(encode):
    charter = Charter.model_validate({"departments": {"tech": {"owns": "bugs"}}})

    assert Ranker(charter, encode)("Anything at all").owner == "tech"


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r\n\r\n"),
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
