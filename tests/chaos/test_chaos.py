"""The short form. Leases are short, so that a pause can outlast one within the suite's time."""

from dataclasses import replace

import pytest

from tests.chaos import faults
from tests.chaos.run import Options, run

SHORT = Options(
    messages=120, faults=len(faults.KINDS), visitors=12, lease_ms=700, archive_after="1s", patience_s=120
)


async def test_every_kind_of_work_meets_every_kind_of_fault_and_no_guarantee_breaks(tmp_path):
    report = await run(SHORT, tmp_path)

    assert report.violations == [], f"The logs are in {tmp_path}."
    assert report.faults.keys() == faults.KINDS.keys()
    assert report.messages >= SHORT.messages and report.archived
    checked = " ".join(+report.checked)
    for work in ("(http)", "(thread)", "(direct)", "tickets", "comments", "dms", "(webhook)", "replayed"):
        assert work in checked


@pytest.mark.parametrize("removed", ["guard", "dedupe"])
async def test_the_checker_fails_a_commit_without_its(removed, tmp_path):
    options = replace(SHORT, messages=50, faults=10, only=("lose_replies",), patience_s=3, sabotage=removed)

    # Chance decides whether a lost reply is a commit's, so a run may pass with no double to find.
    for seed in range(1, 6):
        report = await run(replace(options, seed=seed, visitors=30), tmp_path)
        if "doubled" in {kind for kind, _ in report.violations}:
            return
    pytest.fail(f"Nothing was doubled: {report.violations}")
