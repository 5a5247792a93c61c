"""Commands against one running fleet."""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from schemas import limits
from tests.support.processes import wait_for


def opened(live, **fields):
    status, handoff = live.http("POST", "/api/handoffs", {"to": "tech", "title": "Fix it"} | fields)
    assert status == 201
    return handoff["id"]


def test_a_request_is_routed_approved_completed_and_drawn_as_a_tree(live):
    asked = live.json("ask", "The CSV export crashes with a 500 error", "--as", "sam")
    name = asked["handoff"]

    assert asked["answer"] == f"Handed to Tech as {name}, waiting for approval."
    assert live.text("handoff", "approve", name, "--as", "Peter") == f"{name} is ready (owner: tech).\n"
    assert live.json("handoff", "complete", name, "Fixed.", "--as", "peter")["resolution"] == "Fixed."
    tree = live.text("trail", name)
    assert "message.received by sam" in tree
    assert "└─ message.routed: to tech, the router was sure" in tree
    assert "└─ handoff.approved by peter" in tree
    assert tree.endswith(f"{name} is done.\n")

    events = live.http("GET", f"/api/trails/{name}")[1]["events"]
    approval = next(event["id"] for event in events if event["type"] == "handoff.approved")
    assert live.json("trail", asked["id"], "--at", approval)["statuses"] == {name: "ready"}


def test_an_unsure_router_prints_the_command_that_answers_it(live):
    question = live.text("ask", "A customer wants a refund.", "--as", "ines")

    command = question.splitlines()[-1].removeprefix("To answer: fleetbus ")
    assert "I am not sure who owns this" in question
    assert live.text(*command.replace("NUMBER", "finance").split()).startswith("Handed to Finance")


def test_a_command_with_the_same_id_does_nothing_new(live):
    (name,) = {live.json("handoff", "open", "Once", "--to", "tech", "--id", "a")["id"] for _ in range(2)}
    for _ in range(2):
        live.text("handoff", "comment", name, "Only once.", "--id", "b")

    assert live.text("handoff", "show", name).count("Only once.") == 1


def test_every_verb_moves_a_handoff(live):
    opening = ("handoff", "open", "Fix it", "--from", "support", "--to", "Sales", "--ticket", "WEB-1")
    name = live.json(*opening)["id"]
    assert live.text(*opening) == f"That is already open as {name}.\n"

    for verb, words, status in [
        ("reject", [], "rejected"),
        ("reopen", [], "blocked"),
        ("reassign", ["tech"], "blocked"),
        ("comment", ["--note", "It is urgent."], "blocked"),
        ("approve", [], "ready"),
        ("claim", [], "running"),
        ("complete", ["Done."], "returned"),
        ("close", [], "done"),
    ]:
        assert live.json("handoff", verb, name, *words)["status"] == status
    assert live.json("handoff", "cancel", opened(live))["status"] == "cancelled"
    shown = live.text("handoff", "show", name)
    assert "ticket_id  WEB-1" in shown and "It is urgent." in shown


def test_a_list_comes_in_pages_newest_first(live):
    older, newer = opened(live, to="projects"), opened(live, to="projects")
    listing = ("handoff", "list", "--department", "projects", "--status", "open", "--limit", 1)

    first = live.run(*listing)
    second = live.json(*listing, "--cursor", first.stderr.split()[-1])

    assert first.stdout.splitlines()[1].split() == [newer, "blocked", "-", "projects", "Fix", "it"]
    assert ([each["id"] for each in second["handoffs"]], second["next"]) == ([older], None)


@pytest.mark.parametrize(
    ("words", "sentence"),
    [
        (["ask", " "], "'text' is missing or empty."),
        (["ask", "x" * (limits.TEXT_CHARS + 1)], "limit of 32,000 characters"),
        (["ask", "hello", "--to", "tehc"], "Did you mean 'tech'?"),
        (["ask", "hello", "--as", "petr"], "Did you mean 'peter'?"),
        (["handoff", "approve", "H-999"], "There is no handoff H-999."),
        (["trail", "nothing"], "There is no trail, handoff, ticket or message 'nothing'"),
        (["dlq", "show", "nothing"], "There is no dead letter 'nothing'."),
    ],
    ids=["empty", "oversized", "department", "person", "handoff", "trail", "dead letter"],
)
def test_bad_input_gets_one_sentence(live, words, sentence):
    result = live.run(*words)

    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert sentence in result.stderr


def test_a_refused_change_says_why_and_changes_nothing(live):
    name = opened(live)

    assert "is waiting for approval, so it cannot be claimed" in live.error("handoff", "claim", name)
    assert "may not approve" in live.error("handoff", "approve", name, "--as", "ines")
    assert live.http("GET", f"/api/handoffs/{name}")[1]["status"] == "blocked"


def test_escape_codes_in_a_request_never_reach_the_terminal(live):
    shown = live.text("handoff", "show", opened(live, context="before\x1b[2Jafter"))

    assert "before\ufffd[2Jafter" in shown


def test_events_prints_the_log_and_follows_it(live):
    log = live.json("events")
    follower = live.start("events", "--follow", "--limit", 1, "--json").until_it_says("\n")

    opened(live, title="Seen by the follower")
    follower.until_it_says("Seen by the follower").send(signal.SIGINT)

    assert log[0]["type"] == "charter.submitted"
    assert follower.wait() == 130
    assert "handoff.requested" in [json.loads(line)["type"] for line in follower.log.splitlines() if line]


def test_a_token_works_until_it_is_revoked_and_is_never_stored(live):
    created = live.json("token", "create", "--person", "peter")

    assert live.http("GET", "/api/handoffs", token=created["token"])[0] == 200
    assert [(each["id"], each["subject"]) for each in live.json("token", "list")] == [
        (created["id"], "peter")
    ]
    stored = b"".join(file.read_bytes() for file in live.home.rglob("*.aof"))
    assert created["id"].encode() in stored and created["token"].encode() not in stored
    assert "is revoked" in live.text("token", "revoke", created["id"])
    assert live.http("GET", "/api/handoffs", token=created["token"])[0] == 401


def test_replay_names_a_damaged_view_and_rebuilds_it(live):
    name = opened(live)
    assert "The views agree" in live.text("replay", "--verify")
    with live.redis() as redis:
        assert redis.hdel("{fleetbus}:view:handoffs", name) == 1

    damaged = live.run("replay", "--verify", "--json")

    assert (damaged.returncode, list(json.loads(damaged.stdout)["views"])) == (1, ["handoffs"])
    assert "The log disagrees with: handoffs." in damaged.stderr
    assert "Rebuilt view 'handoffs'" in live.text("replay", "--rebuild")
    assert live.http("GET", f"/api/handoffs/{name}")[1]["status"] == "blocked"


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(live):
    """The webhook of Office. It answers 404 until its `status` is changed."""
    with HTTPServer(("127.0.0.1", 0), _Webhook) as server:
        server.status, server.bodies = 404, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        charter = yaml.safe_load(live.charter.read_text())
        charter["departments"]["office"]["notification_webhook"] = f"http://127.0.0.1:{server.server_port}"
        live.save(charter)
        live.text("apply")
        yield server
        server.shutdown()


def test_dead_letters_are_listed_shown_retried_and_dropped(live, webhook):
    kept, _ = opened(live, to="office"), opened(live, to="office")
    wait_for(lambda: "fleetbus_dead_letters 2.0" in live.http("GET", "/metrics")[1])
    first, second = live.json("dlq", "list")
    webhook.status = 200

    assert "answered 404" in live.text("dlq", "show", first["id"])
    assert live.json("dlq", "drop", second["id"]) == {"dropped": [second["id"]]}
    assert live.json("dlq", "retry", "--all") == {"retried": [first["id"]]}

    wait_for(lambda: len(webhook.bodies) == 3)
    assert webhook.bodies[2]["fleetbus"]["handoff"] == kept
    assert live.text("dlq", "list") == "There are no dead letters.\n"
