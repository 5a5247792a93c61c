"""One `fleetbus` command, forked from a process that has done the imports, so that a restart is cheap."""

import multiprocessing
import os
import sys
import threading
from functools import partial

from bus import commit
from bus.connection import lua
from bus.worker import serve
from services.cli import site
from services.cli.main import main
from services.cli.running import host

SABOTAGES = {
    "guard": ("call('XDEL', queue, id) == 1", "call('XDEL', queue, id) >= 0"),
    "dedupe": ("first = call('GET', key)", "first = nil"),
}
"""Changes to the commit's script that the checker must notice."""

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "openai.resources.chat",
        "pydantic_ai.models.openai",
        "pytest",
        "services.agent.worker",
        "services.cli.commands.running",
        "services.ingress",
        "services.notifier.chat",
        "services.router.worker",
        "services.tools.setup",
        "services.web.server",
    ]
)


def start(words, environment, log, lease_ms, sabotage):
    process = _FORKS.Process(target=_live, args=(words, environment, log, lease_ms, sabotage), daemon=True)
    process.start()
    return process


def _live(words, environment, log, lease_ms, sabotage):
    threading.Thread(target=_die_with_the_run, daemon=True).start()
    with log.open("a") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    for variables in (os.environ, site._SHELL):
        variables.clear()
        variables.update(environment)
    host.serve = partial(serve, lease_ms=lease_ms)
    if sabotage:
        sound, broken = SABOTAGES[sabotage]
        assert sound in lua("commit"), f"The commit's script no longer holds: {sound}"
        commit.lua = lambda *names: lua(*names).replace(sound, broken)
    sys.argv = ["fleetbus", *words]
    main()


def _die_with_the_run():
    multiprocessing.parent_process().join()
    os._exit(1)
