"""`up` and `worker`: supervision, the charter on each save, and Redis."""

import shutil
import signal
import socket
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from services.cli.home import Home
from tests.support.processes import Sandbox, free_port, wait_for
from tests.support.redis_server import RedisServer

CRASH = "The CSV export crashes with a 500 error"


def send(box, text=CRASH):
    status, receipt = box.http("POST", "/api/messages", {"text": text})
    assert status == 202
    return receipt["conversation"]


def answer(box, conversation):
    return wait_for(lambda: box.http("GET", f"/api/conversations/{conversation}")[1]["messages"][1:])[0][
        "text"
    ]


def accepts(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def anything_listens(box):
    redis_socket = str(Home(box.home).socket())
    return accepts(socket.AF_INET, ("127.0.0.1", box.port)) or accepts(socket.AF_UNIX, redis_socket)


def test_a_saved_charter_applies_and_a_wrong_one_leaves_the_last_good_one(live):
    up, original = live.supervisor, live.charter.read_text()
    charter, processes = yaml.safe_load(original), up.children()
    charter["departments"]["garden"] = {"owns": ["watering the plants"]}

    live.save(charter)
    up.until_it_says("is in force", times=2)
    assert answer(live, send(live, "Who waters the plants?")).startswith("Handed to Garden")

    live.save("departments: [")
    up.until_it_says("The last good charter stays in force")
    live.save(original)
    up.until_it_says("The charter drops 'garden' (1 open)")

    assert "The charter drops 'garden'" in live.error("apply")
    assert answer(live, send(live, "Who waters the plants?")).startswith("Handed to Garden")
    assert up.children() == processes


def test_up_says_so_when_its_home_holds_a_fleet_that_refuses_the_charter():
    with Sandbox() as box:
        up = box.up()
        box.text("handoff", "open", "Fix it", "--to", "tech")
        up.stop()
        box.save({"departments": {"garden": {"owns": ["watering the plants"]}}})

        box.up().until_it_says("so an earlier charter is in force")


def test_a_saved_secret_restarts_only_the_process_that_holds_it(live):
    up, charter = live.supervisor, yaml.safe_load(live.charter.read_text())
    before = up.children()
    charter["departments"]["garden"] = {"owns": ["watering the plants"], "notification_webhook_env": "HOOK"}

    live.save(charter)
    (live.folder / ".env").write_text("HOOK=not set up yet")

    up.until(lambda: up.children() != before and live.healthy())
    assert [name for name, pid in up.children().items() if pid != before[name]] == ["edge"]


@pytest.mark.parametrize("name", ["core", "edge", "redis"])
def test_a_killed_process_is_started_again_and_nothing_accepted_is_lost(live, name):
    before = send(live)
    answer(live, before)

    live.supervisor.kill_child(name)

    wait_for(live.healthy)
    assert answer(live, send(live)).startswith("Handed to Tech")
    assert answer(live, before).startswith("Handed to Tech")


def test_the_embedded_redis_is_durable_and_private(live):
    with live.redis() as client:
        settings = client.config_get("appendonly", "appendfsync", "port")

    assert settings == {"appendonly": "yes", "appendfsync": "always", "port": "0"}
    for path in (live.home, live.home / "redis", live.home / "token", Home(live.home).socket()):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def test_a_second_up_on_one_home_is_refused_and_the_first_goes_on(live):
    assert live.error("up", FLEETBUS_PORT=free_port()).startswith("A fleet is already running on")
    assert live.healthy()


def test_killing_up_leaves_no_orphan_and_the_next_one_has_the_data(box):
    # Too long for a socket's path, and with characters that a shell or a URL would misread.
    box.home = box.environment["FLEETBUS_HOME"] = box.folder / ("it's 100% $HOME é" + "x" * 80)
    up = box.up()
    conversation = send(box)
    answer(box, conversation)

    up.kill()

    wait_for(lambda: not anything_listens(box))
    up.start().until_it_says("fleetbus is up")
    assert answer(box, conversation) == "Handed to Tech as H-1, waiting for approval."
    assert up.stop() == 0
    Home(box.home).socket().parent.rmdir()


class _SlowWebhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.asked.set()
        self.server.may_answer.wait(60)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_sigterm_finishes_the_work_under_way_and_then_stops_everything(box):
    with HTTPServer(("127.0.0.1", 0), _SlowWebhook) as webhook, ThreadPoolExecutor() as pool:
        webhook.asked, webhook.may_answer, webhook.timeout = threading.Event(), threading.Event(), 60
        pool.submit(webhook.handle_request)
        box.save({"departments": {"tech": {"owns": ["bugs"], "notification_webhook_env": "HOOK"}}})
        (box.folder / ".env").write_text(f"HOOK=http://127.0.0.1:{webhook.server_port}")
        up = box.up()
        send(box)
        wait_for(webhook.asked.is_set)

        up.send(signal.SIGTERM)
        wait_for(lambda: 'fleetbus_replicas{queue="router"} 0.0' in box.http("GET", "/metrics")[1])
        up.send(signal.SIGTERM)
        webhook.may_answer.set()

    assert up.wait() == 0
    assert not anything_listens(box)
    assert any(b"webhook.delivered" in file.read_bytes() for file in box.home.rglob("*.aof"))


def test_workers_run_apart_and_ride_out_an_outage_of_redis():
    with RedisServer(appendfsync="everysec") as server, Sandbox(FLEETBUS_REDIS_URL=server.url) as box:
        web = box.worker("web")
        conversation = send(box)
        assert box.http("GET", "/healthz") == (503, {"error": "No worker is running for: router, handoff."})

        others = box.worker("router", "handoff", "notifier")

        assert answer(box, conversation) == "Handed to Tech as H-1, waiting for approval."
        assert "This Redis can lose data: with appendfsync everysec" in web.log

        server.kill()
        status, refusal = box.http("POST", "/api/messages", {"text": CRASH})
        assert status == 503 and refusal["error"].startswith("Redis cannot be reached")
        server.start()

        wait_for(box.healthy)
        assert answer(box, send(box)).startswith("Handed to Tech")
        assert (web.stop(), others.stop()) == (0, 0)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_redis_of_your_own_with_tls_and_a_password(box):
    key, certificate, port = box.folder / "key.pem", box.folder / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = {"tls-port": port, "tls-cert-file": certificate, "tls-key-file": key, "tls-auth-clients": "no"}
    url = f"rediss://:hunter2@127.0.0.1:{port}?ssl_ca_certs={certificate}"
    with RedisServer(bind="127.0.0.1", **tls) as server:
        server.client.config_set("requirepass", "hunter2")

        up = box.up(FLEETBUS_REDIS_URL=url)

        assert answer(box, send(box)).startswith("Handed to Tech")
        assert "redis" not in up.children() and "hunter2" not in up.log
        refusal = box.error("events", FLEETBUS_REDIS_URL=url.replace("hunter2", "wrong"))
        assert refusal.startswith("Redis refused the user name or password")
        assert up.stop() == 0
