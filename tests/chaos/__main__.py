"""Runs a fleet of real processes under faults, and exits with 1 if it breaks a guarantee."""

import argparse
import gc
import shutil
import signal
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import uvloop

from tests.chaos.faults import KINDS
from tests.chaos.life import SABOTAGES
from tests.chaos.run import Options, run
from tests.support.chat import SERVERS

_SHOWN = 40


def options():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--messages", type=int)
    parser.add_argument("--faults", type=int)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--visitors", type=int, help="conversations under way at once")
    parser.add_argument("--platform", choices=SERVERS)
    parser.add_argument("--lease-ms", type=int, help="the workers' lease, with which faults' lengths scale")
    parser.add_argument("--archive-after", metavar="AGE")
    parser.add_argument("--patience-s", type=int, help="when a conversation counts as stuck")
    parser.add_argument("--only", nargs="+", choices=KINDS, metavar="FAULT", help=", ".join(KINDS))
    parser.add_argument("--sabotage", choices=SABOTAGES, help="break the commit, to see the checker fail")
    return Options(**{name: value for name, value in vars(parser.parse_args()).items() if value is not None})


def show(report, logs):
    rate = report.messages / report.seconds
    print(f"\n{report.messages:,} messages in {report.seconds:.0f} s ({rate:.0f}/s).")
    print(f"{report.archived:,} events were archived meanwhile.")
    for title, counts in {"Faults": report.faults, "Checked": report.checked}.items():
        print(f"\n{title}:", *(f"{count:>11,}  {name}" for name, count in sorted(counts.items())), sep="\n")
    lines = [f"{kind}: {detail}" for kind, detail in report.violations]
    (logs / "violations.txt").write_text("\n".join(lines))
    kinds = dict(Counter(kind for kind, _ in report.violations))
    print(f"\nViolations: {kinds or 'none'}", *lines[:_SHOWN], sep="\n")


def main():
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # The evidence only grows, and a full collection would stall the relays.
    gc.set_threshold(50_000, 50, 1000)
    chosen, logs = options(), Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"{chosen}\nThe logs are in {logs}, and are kept if anything goes wrong.", flush=True)
    report = uvloop.run(run(chosen, logs, partial(print, flush=True)))
    show(report, logs)
    tracebacks = sum(log.read_text().count("Traceback") for log in logs.glob("*.log"))
    print(f"Tracebacks in the logs: {tracebacks}")
    if not (report.violations or tracebacks):
        shutil.rmtree(logs)
    return bool(report.violations)


if __name__ == "__main__":
    sys.exit(main())
