import json
import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from services.cli.main import COMMANDS
from tests.support.processes import wait_for


@pytest.fixture
def closed_port():
    """Bound, so that nothing else takes it, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_help_lists_every_command_and_loads_no_heavy_library(box):
    result = box.run("--help", PYTHONPROFILEIMPORTTIME=1)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert result.returncode == 0
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    assert "typer" in imported and not imported & {"pydantic", "redis", "aiohttp", "numpy"}


@pytest.mark.parametrize(
    "words",
    ["nonsense", "worker routr", "replay", "route", "dlq retry", "token create", "handoff open --to tech"],
)
def test_wrong_usage_exits_with_2(box, words):
    result = box.run(*words.split())

    assert (result.returncode, result.stdout) == (2, "")
    assert "Error: " in result.stderr


def test_the_printed_example_is_valid_even_as_windows_saves_it(box):
    example = box.text("example")
    (box.folder / "other.yaml").write_bytes(example.replace("\n", "\r\n").encode("utf-8-sig"))

    checked = box.json("check", "other.yaml")

    assert checked["ok"] and "tech" in checked["departments"]


def test_a_mistake_in_the_charter_gets_its_line_and_stops_up_before_it_starts(box):
    box.save("departments:\n  tech:\n    owns: [bugs]\n    escalate_to: tech\n")

    checked = box.run("check", "--json")

    (mistake,) = json.loads(checked.stdout)["errors"]
    assert (checked.returncode, mistake["line"]) == (1, 4)
    assert box.error("up") == f"{box.charter}:4: unknown key 'escalate_to'. Did you mean 'escalates_to'?"
    assert not box.home.exists()


def test_a_missing_charter_says_how_to_get_one(box):
    box.charter.unlink()

    assert "fleetbus example > fleet.yaml" in box.error("up")


def test_dotenv_beside_the_charter_is_read_and_the_shell_wins(box):
    (box.folder / ".env").write_bytes("FLEETBUS_PORT=eighty\r\n".encode("utf-8-sig"))

    assert box.error("check", FLEETBUS_PORT=None).startswith("FLEETBUS_PORT should be a valid integer")
    assert "is valid" in box.text("check")


@pytest.mark.parametrize("line", ["KEY: the-secret", 'KEY="the-secret'])
def test_a_wrong_line_of_dotenv_is_named_and_not_shown(box, line):
    (box.folder / ".env").write_text(f"# keys\nFIRST=1\n\n{line}\n")

    error = box.error("check")
    assert ".env:4: write this line as NAME=value" in error and "the-secret" not in error


def test_route_names_the_owner(box):
    ranking = box.json("route", "The CSV export crashes with a 500 error")

    assert (ranking["department"], ranking["sure"], len(ranking["candidates"])) == ("tech", True, 3)


def test_route_measures_itself_on_labelled_requests(box):
    rows = [
        {"text": "The CSV export crashes with a 500 error", "department": "tech"},
        {"text": "I would like to take a week of holiday in March", "department": "sales"},
    ]
    (box.folder / "tests.jsonl").write_text("\n".join(map(json.dumps, rows)))

    figures = box.json("route", "--eval", "tests.jsonl", "--examples", "tests.jsonl")

    assert (figures["requests"], figures["out_of_scope_refused"]) == (2, None)
    assert figures["accuracy"] >= 0.5 and figures["p50_ms"] > 0


def test_with_no_fleet_a_command_says_how_to_start_one(box):
    assert "Start it with `fleetbus up`" in box.error("handoff", "list")


@pytest.mark.parametrize("words", ["up", "worker handoff", "ask hello"])
def test_redis_down_is_one_sentence_without_the_password(box, closed_port, words):
    result = box.run(*words.split(), FLEETBUS_REDIS_URL=f"redis://:hunter2@127.0.0.1:{closed_port}")

    (sentence,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert sentence.startswith("Redis cannot be reached") and "hunter2" not in sentence


def test_a_port_in_use_is_named(box):
    with socket.create_server(("127.0.0.1", box.port)):
        assert box.error("up").startswith(f"Port {box.port} on 127.0.0.1 is already in use")


def test_a_home_that_is_a_file_is_named(box):
    assert "Set FLEETBUS_HOME to a folder of your own" in box.error("up", FLEETBUS_HOME=box.charter)


class _BrokenHub(BaseHTTPRequestHandler):
    """Holds each request until `server.may_answer` is set, and then refuses it."""

    def do_HEAD(self):
        self.server.asked.set()
        self.server.may_answer.wait()
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(box):
    with ThreadingHTTPServer(("127.0.0.1", 0), _BrokenHub) as server:
        server.asked, server.may_answer = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        box.environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": box.folder / "hub",
            "HF_HUB_CACHE": None,
            "HF_HUB_OFFLINE": None,
            "HF_TOKEN": None,
        }
        yield server
        server.may_answer.set()
        server.shutdown()


def test_a_failed_model_download_offers_a_folder_instead(box, hub):
    hub.may_answer.set()

    sentence = box.error("up")

    assert hub.asked.is_set()
    assert "could not be downloaded" in sentence and "FLEETBUS_ENCODER" in sentence


@pytest.mark.parametrize("words", ["up", "route hello"])
def test_ctrl_c_ends_a_download_that_hangs(box, hub, words):
    waiting = box.start(*words.split(), HF_HUB_ETAG_TIMEOUT=600)
    wait_for(hub.asked.is_set)

    waiting.send(signal.SIGINT)

    assert waiting.wait() == 130
    assert "Traceback" not in waiting.log


def test_the_demo_runs_the_main_job_and_touches_no_real_fleet(box, closed_port):
    box.charter.unlink()

    tour = box.text("demo", FLEETBUS_REDIS_URL=f"redis://127.0.0.1:{closed_port}")

    assert "Handed to Tech as H-1, waiting for approval." in tour
    assert "fleet → Sam: H-1 was completed by Peter." in tour
    assert "└─ handoff.approved by peter" in tour
    assert not list(box.folder.iterdir())
