"""`python -m tests.support.dying ARGS` runs `fleetbus ARGS` again and again, and it gets `kill -9` each time.

One life does a step's work and is killed just before the commit. The next is killed just after it. Lives are
forked and leases are short, only so that dozens of deaths take seconds.
"""

import os
import signal
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import cycle

from bus.commit import Committer
from bus.worker import serve
from services.cli.main import main
from services.cli.running import host

_SLOW_TO_LOAD = {
    "agent": ("services.agent.worker", "pydantic_ai.models.openai", "pydantic_ai.models.anthropic"),
    "router": ("services.router.worker",),
    "tools": ("services.tools.setup",),
}
_commit = Committer._run


async def _fatal_commit(moment, committer, steps):
    operations = [operation for step in steps for operation in step.operations]
    if not any(operation[0] == "ack" for operation in operations):
        return await _commit(committer, steps)
    if moment == "after":
        await _commit(committer, steps)
    kinds = [operation[1] for operation in operations if operation[0] == "append"]
    # One write, since several processes share the file and `print` may write a line in pieces.
    os.write(sys.stdout.fileno(), f"{' '.join(['killed', moment, *kinds])}\n".encode())
    return os.kill(os.getpid(), signal.SIGKILL)


def _live_and_die():
    for module in ("services.cli.commands.running", *_SLOW_TO_LOAD.get(sys.argv[2], ())):
        import_module(module)
    host.serve = partial(serve, lease_ms=200)
    for moment in cycle(("before", "after")):
        if (life := os.fork()) == 0:
            Committer._run = lambda committer, steps, moment=moment: _fatal_commit(moment, committer, steps)
            main()
        _, status = os.waitpid(life, 0)
        if os.waitstatus_to_exitcode(status) != -signal.SIGKILL:
            sys.exit("The worker ended by itself.")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _live_and_die()
