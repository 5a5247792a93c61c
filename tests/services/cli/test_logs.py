import json
import os
import pty
import re
import subprocess
import sys

from tests.support.fleet import CHARTER
from tests.support.processes import Sandbox

SCRIPT = """
import logging
from services.cli.running.logs import log_to_stderr

log_to_stderr("fleetbus-core")
said = "my " + "salary"
logging.getLogger("services.example").info("Two\\nlines, %s.", "\\x1b[2J")
logging.getLogger("a.library").warning("Cannot parse %r\\nbody: " + said, said)
try:
    raise ValueError(said)
except ValueError:
    logging.getLogger("bus.example").exception("It failed.")
"""


def test_a_collector_gets_one_json_object_a_line_without_what_errors_and_libraries_quote():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr

    own, foreign, failure = map(json.loads, log.splitlines())

    assert "salary" not in log
    assert (own["level"], own["process"], own["message"]) == ("info", "fleetbus-core", "Two\nlines, \x1b[2J.")
    assert (foreign["logger"], foreign["message"]) == ("a.library", "Cannot parse %r")
    assert failure["error"] == "ValueError" and "line 10" in failure["stack"]


def test_a_terminal_gets_sentences_and_no_escape_codes():
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", SCRIPT], stderr=terminal, check=True)
    shown = ""
    while "\nValueError" not in shown:
        shown += os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)

    assert re.match(r"\d\d:\d\d:\d\d fleetbus-core Two", shown)
    assert "\x1b" not in shown and "salary" not in shown


def test_a_line_about_an_event_names_its_trail_and_not_its_text(redis_url):
    charter = CHARTER.replace("  tech:\n", "  tech:\n    notification_webhook_env: UNSET_HOOK\n")
    with Sandbox(charter, FLEETBUS_REDIS_URL=redis_url) as box:
        worker = box.worker("web", "router", "handoff", "notifier")
        _, handoff = box.http("POST", "/api/handoffs", {"to": "tech", "title": "My salary"})
        log = worker.until_it_says("will retry").log

    retry = next(json.loads(line) for line in log.splitlines() if "will retry" in line)
    assert retry["trail"] == handoff["trail"]
    assert "salary" not in log
