from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.errors import FleetError
from schemas.mentions import mentioned
from schemas.schedules import first_run, local, time_zone

WARSAW = "Europe/Warsaw"


def runs(schedule, after, count=3):
    start = round(datetime.fromisoformat(after).timestamp() * 1000)
    parsed, due = first_run(schedule, WARSAW, start)
    found = []
    while due and len(found) < count:
        found.append(local(due, time_zone(WARSAW)).isoformat(timespec="minutes")[5:])
        due = parsed.after(due, start)
    return found


@pytest.mark.parametrize(
    ("schedule", "after", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00+01:00", ["03-28T03:00+02:00", "03-29T02:30+02:00"]),
        ("30 2 * * *", "2027-10-30T12:00+02:00", ["10-31T02:30+02:00", "11-01T02:30+01:00"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["11-01T02:30+01:00", "11-02T02:30+01:00"]),
        ("15,45 2 * * *", "2027-03-27T12:00+01:00", ["03-28T03:00+02:00", "03-29T02:15+02:00"]),
        ("2027-03-28 02:30", "2027-03-01T00:00Z", ["03-28T03:00+02:00"]),
        ("2027-10-31 2:30", "2027-03-01T00:00Z", ["10-31T02:30+02:00"]),
        ("2027-03-02T10:00:00Z", "2027-03-01T00:00Z", ["03-02T11:00+01:00"]),
        ("Tomorrow at 10", "2027-03-01T23:30Z", ["03-03T10:00+01:00"]),
        ("today 5pm", "2027-03-01T08:00Z", ["03-01T17:00+01:00"]),
        ("in 90 minutes", "2027-03-01T08:00Z", ["03-01T10:30+01:00"]),
        ("EVERY hour", "2027-03-01T08:00Z", ["03-01T10:00+01:00", "03-01T11:00+01:00"]),
        ("0 9 * * mon-fri", "2027-03-05T09:00Z", ["03-08T09:00+01:00", "03-09T09:00+01:00"]),
    ],
)
def test_runs(schedule, after, expected):
    assert runs(schedule, after, 2) == expected


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("2020-01-01 10:00", "in the past"),
        ("2027-02-30 10:00", "no schedule"),
        ("0 0 30 2 *", "no schedule"),
        ("every 5s", "too frequent"),
        ("* * * * * *", "no schedule"),
        ("03/04/2027 10:00", "no schedule"),
        ("", "no schedule"),
    ],
)
def test_a_bad_schedule_says_why(schedule, words):
    with pytest.raises(FleetError, match=words):
        runs(schedule, "2027-01-01T00:00Z")


PIECES = [
    "in",
    "every",
    "tomorrow",
    "at",
    "*",
    "*/7",
    "0",
    "31",
    "5L",
    "1-",
    "2#9",
    "25:61",
    "9999-12-31",
    "23:59",
    "h",
    "²",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=6))
def test_any_text_gives_a_later_time_or_a_sentence(pieces):
    now = 1_800_000_000_000
    with suppress(FleetError):
        assert first_run(" ".join(pieces), WARSAW, now)[1] > now


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@Tech, and @help-desk: look. @tech?", ("tech", "help desk")),
        ("Ask @tech.", ("tech",)),
        ("write to ops@tech or see x.com/@tech or @tech.example or @technology", ()),
        ('`@tech`\n```\n@tech\n```\n> @tech\nShe said "@tech please"', ()),
    ],
)
def test_mentions(text, expected):
    assert mentioned(text, {"tech": "tech", "help desk": "help desk"}) == expected
