import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "guarantees.md").read_text(encoding="utf-8")
PROOF = re.compile(r"\[`(test_\w+)`\]\(([^)]+)\)")


def test_every_test_that_the_guarantees_name_exists():
    missing = [
        name
        for name, file in PROOF.findall(PAGE)
        if f"def {name}(" not in (DOCS / file).read_text(encoding="utf-8")
    ]
    assert missing == []


def test_every_guarantee_names_a_test():
    tables = re.findall(r"\| test \|\n\|[-|]+\n((?:\|.*\n)+)", PAGE)
    assert len(tables) == 4
    assert [row for table in tables for row in table.splitlines() if not PROOF.search(row)] == []
