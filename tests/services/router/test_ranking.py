import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from schemas.charter import Charter
from schemas.routing import OWN_WORD_EXAMPLES
from services.router.evaluation import lessons_of
from services.router.gist import gist
from services.router.head import terms
from services.router.labelled import Labelled
from services.router.lessons import Lesson, Lessons, Shelf, coarsened, cosines
from services.router.ranking import Ranker
from services.router.review import findings
from services.router.scoring import SURE_MARGIN
from tests.support.fleet import CHARTER, FOR_FINANCE, FOR_TECH

ACME = Charter.model_validate(yaml.safe_load(CHARTER))
LOG = "2026-03-01 10:00:01 ERROR server crashed: outage\n    at Export.run(Export.java:7)\n" * 300


def charter(**departments):
    return Charter.model_validate({"departments": departments})


@pytest.fixture(scope="module")
def rank(embedder):
    return Ranker.of(ACME, embedder)


@pytest.mark.parametrize(
    "text",
    [
        "Hi team,\nI hope you are well.\n\n{}\n\nBest regards,\nAnna Nowak\nHead of Servers and Outages",
        "Hello Peter, {}",
        "Hi,\nThanks!\n{}",
        "{}\r\n-- \r\nBugs and Crashes Ltd",
        "{}\n\nOn Mon, 2 March, Sam <sam@example.com> wrote:\nThe servers are down",
        "> The servers are down\n> It crashes\n{}",
        "{}\nFrom: Sam <sam@example.com>\nSubject: Outage",
        LOG + "{}",
        "{}\n```\nservers down\n```",
        "{}\n\nAnna Nowak\nHead of Servers and Outages\n+48 600 100 200",
        "{}\n\nAnna Nowak | Servers and Outages | anna@example.com",
        "{}\nThanks!\nanna\nservers and outages",
    ],
    ids=range(12),
)
def test_what_surrounds_a_request_does_not_decide(rank, text):
    ranking = rank(text.format(FOR_FINANCE))

    assert ranking.owner == "finance"
    assert ranking.candidates[0].score == pytest.approx(rank(FOR_FINANCE).candidates[0].score, abs=0.05)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("", "no_words"),
        ("🙂🔥", "no_words"),
        (LOG, "no_words"),
        (f"{FOR_TECH}. " * 200, "too_long"),
        ("Serwer nie działa, mamy crash i bug", "language"),
        ("Serwer nie dziala od rana", "language"),
        ("Who won the world cup?", "far"),
        (f"{FOR_TECH}. Also, please reimburse my travel expenses.", "two_owners"),
        ("The servers are down and I need sick leave", "two_owners"),
    ],
    ids=range(9),
)
def test_these_get_a_question(rank, text, doubt):
    assert (rank(text).owner, rank(text).doubt) == (None, doubt)


@pytest.mark.parametrize(
    "text",
    [
        "The holidays are over.\nThanks.\nNow the server is down",
        "A customer wrote\nAcme Corp\nthe export crashes\nann@example.com",
        "Please order these\nDell Laptop\nUSB Hub",
    ],
)
def test_a_request_is_not_taken_for_a_signature(text):
    assert gist(text) == text


def test_what_a_department_disowns_is_never_routed_to_it_whatever_the_examples_say(embedder):
    text, office = "I need a new laptop", {"owns": "holidays"}
    examples = lessons_of([Labelled(text, "it")], embedder)
    plain = charter(it={"owns": "laptop repairs"}, office=office)
    strict = charter(it={"owns": "laptop repairs", "does_not_own": "buying new laptops"}, office=office)

    assert Ranker.of(plain, embedder, examples)(text).owner == "it"
    assert Ranker.of(strict, embedder, examples)(text).doubt == "disowned"
    assert Ranker.of(strict, embedder, examples)("Please repair my laptop").owner == "it"


def test_a_history_of_mistakes_makes_it_ask_more(embedder):
    things = ("export", "import", "login", "report", "search", "upload", "editor", "menu", "map", "chart")
    texts = [f"The {thing} {fault}" for thing in things for fault in ("crashes", "has a bug", "is down")]

    def sure_margin(owners):
        examples = [Labelled(text, owners[place % len(owners)]) for place, text in enumerate(texts)]
        return Ranker.of(ACME, embedder, lessons_of(examples, embedder)).scorer.fit.sure_margin

    assert sure_margin(["tech"]) == SURE_MARGIN < sure_margin(["tech", "tech", "tech", "office"])


def lesson(number, department="tech", own_word_of=None, wording=None):
    vector = np.array([number], np.int8).tobytes()
    return Lesson(str(number), department, number, own_word_of, wording or str(number), vector, terms(""))


def counted(lessons):
    return {name: shelf.coarse[:, 0].tolist() for name, shelf in lessons.shelves(ACME).items() if shelf}


def test_one_persons_own_word_is_bounded_and_never_overrules_anothers_decision():
    lessons = Lessons()
    lessons.put("0", lesson(0, "finance", wording="same"))
    for number in range(1, 100):
        lessons.put(str(number), lesson(number, own_word_of="nina", wording="same" if number > 90 else None))

    assert counted(lessons) == {"finance": [0], "tech": list(range(90, 90 - OWN_WORD_EXAMPLES, -1))}


LESSONS = st.builds(
    lesson,
    st.integers(0, 9),
    st.sampled_from(["tech", "office", "gone"]),
    st.sampled_from([None, "nina"]),
    st.sampled_from("abc"),
)


@given(st.lists(st.tuples(LESSONS, st.booleans())))
def test_a_replica_that_followed_every_change_agrees_with_one_that_has_just_started(changes):
    follower, newcomer = Lessons(), Lessons()
    for each, is_kept in changes:
        follower.put(each.id, each if is_kept else None)
    for key in sorted(follower.by_id):
        newcomer.put(key, follower.by_id[key])

    assert counted(follower) == counted(newcomer)


@given(st.text())
def test_a_gist_never_adds_to_a_text(text):
    assert set(gist(text)) <= {*text, " ", "\n"}


@pytest.mark.parametrize("has_encoder", [True, False])
def test_a_charters_overlaps_orphans_and_cycles_are_found(embedder, has_encoder):
    flawed = charter(
        a={"owns": "password resets", "does_not_own": ["company cars", "invoices"], "escalates_to": "b"},
        b={"owns": ["paying invoices", "Password reset"], "escalates_to": "a"},
    )

    overlap, orphan, cycle = findings(flawed, embedder if has_encoder else None)

    assert "overlap" in overlap
    assert "company cars" in orphan
    assert "a → b → a" in cycle
    assert findings(ACME, embedder if has_encoder else None) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_byte_a_number_keeps_each_cosine(seed):
    vectors = np.random.default_rng(seed).standard_normal((50, 384), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    shelf = Shelf(coarsened(vectors), [])

    assert cosines(shelf.coarse[:9], shelf.coarse) == pytest.approx(vectors[:9] @ vectors.T, abs=0.003)
    assert shelf.newest(9).vectors == pytest.approx(vectors[:9], abs=0.002)
