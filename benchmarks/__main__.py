"""Runs the benchmarks one after another, and prints one table.

python -m benchmarks [NAME…]

Their own output goes to standard error. The exit code is 1 if one fails; a missed target is only shown.
`tickets` and `real_model` need data and a model from elsewhere, and are run by themselves.
"""

import argparse
import json
import subprocess
import sys
import time
import traceback

from benchmarks import commands, failover, hermes, interfaces, peers, rows
from benchmarks.table import Row, show

BENCHMARKS = {
    "relay": rows.relay,
    "hermes": hermes.rows,
    "routing": rows.routing,
    "commands": commands.rows,
    "interfaces": interfaces.rows,
    "fleet": rows.fleet,
    "agents": rows.agents,
    "chat": rows.chat,
    "tools": rows.tools,
    "dashboard": rows.dashboard,
    "history": rows.history,
    "failover": failover.rows,
}


def figures_of(name):
    """Each ends its output with a JSON object."""
    options = ["--rival", peers.semantic_router() / "bin/python"] if name == "routing" else []
    command = [sys.executable, "-m", f"benchmarks.{name}", *options]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(result.stdout, end="", file=sys.stderr)
    result.check_returncode()
    return json.loads("{" + f"\n{result.stdout}".rpartition("\n{")[2])


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"There is no benchmark '{unknown[0]}'. Choose from: {', '.join(BENCHMARKS)}.")
    sections, has_failed = {}, False
    for name in names:
        print(f"Running {name}…", file=sys.stderr)
        started = time.perf_counter()
        try:
            sections[name] = list(BENCHMARKS[name](figures_of(name)))
        except Exception:
            # The others' figures are still worth having.
            traceback.print_exc()
            sections[name], has_failed = [Row("FAILED: the reason is above", None)], True
        print(f"{name} took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    show(sections)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
