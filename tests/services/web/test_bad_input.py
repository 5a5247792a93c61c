import asyncio
import io
import json

import pytest

from schemas import limits
from schemas.errors import FleetError
from services.cli.running.host import run_workers
from services.cli.site import Site
from services.desk import asking, handoffs
from tests.support.fleet import FOR_TECH
from tests.support.waiting import until

MESSAGES = [
    (b'{"text": ', 400, "not valid JSON"),
    (b"text=Hello", 400, "not valid JSON"),
    ('{"text": "café"}'.encode("cp1252"), 400, "in UTF-8"),
    (b'{"text": "\\ud83d"}', 400, "not valid JSON"),
    (b'{"text": NaN}', 400, "not valid JSON"),
    (b"[" * 100_000, 400, "not valid JSON"),
    (["Hello"], 400, "must be a JSON object"),
    (b"", 400, "'text' is missing or empty"),
    ({"text": None}, 400, "'text' is missing or empty"),
    ({"text": " \r\n\t"}, 400, "'text' is missing or empty"),
    ({"text": "\x1f\u200b\0"}, 400, "'text' is missing or empty"),
    ({"text": ["Hello"]}, 400, "'text' should be a valid string"),
    ({"txt": "Hello"}, 400, "Did you mean 'text'?"),
    ({"text": "x" * (limits.TEXT_CHARS + 1)}, 413, "limit of 32,000 characters"),
    ({"text": "x" * limits.REQUEST_BYTES}, 413, "limit of 1,048,576 bytes"),
    ({"text": "Hello", "to": "teck"}, 400, "Did you mean 'tech'?"),
    ({"text": "Hello", "id": "x" * 257}, 400, "limit of 256 characters"),
    ({"text": "Hello", "conversation": "a\nb"}, 400, "no control characters"),
]
HANDOFFS = [
    ({"title": "Hello"}, 400, "'to' is missing"),
    ({"to": "tech"}, 400, "'title' is missing"),
    ({"to": "tech", "title": "\x1f"}, 400, "'title' is missing"),
    ({"to": "tech", "title": "x" * 201}, 400, "limit of 200 characters"),
    ({"to": "legal", "title": "Hello"}, 400, "Choose from: finance, office, support, tech."),
    ({"to": "tech", "title": "Hello", "from": "suport"}, 400, "Did you mean 'support'?"),
    ({"to": "tech", "title": "Hello", "form": "support"}, 400, "Did you mean 'from'?"),
    ({"to": "tech", "title": "Hello", "context": "x" * 32_001}, 413, "limit of 32,000 characters"),
]
ADDRESSES = [
    ("GET", "/api/handoffs/H-9", 404, "no handoff H-9"),
    ("GET", "/api/handoffs/%FF%00", 404, "no handoff"),
    ("POST", "/api/handoffs/H-9/approve", 404, "no handoff H-9"),
    ("POST", "/api/handoffs/H-9/aprove", 404, "Did you mean 'approve'?"),
    ("GET", "/api/conversations/absent", 404, "no conversation 'absent'"),
    ("GET", "/api/conversations/%FF%00", 404, "no conversation"),
    ("GET", "/api/conversations/@teck", 400, "Did you mean 'tech'?"),
    ("GET", "/api/trails/absent", 404, "no trail"),
    ("GET", "/api/trails/%FF%00", 404, "no trail"),
    ("GET", "/api/trails/" + "9" * 13 + "-" + "9" * 18, 404, "no trail"),
    ("GET", "/api/handoffs?status=waiting", 400, "'status' should be 'blocked', 'ready'"),
    ("GET", "/api/handoffs?department=%FF", 400, "no department"),
    ("GET", "/api/handoffs?limit=0", 400, "'limit' should be greater"),
    ("GET", "/api/handoffs?limit=many", 400, "'limit' should be a valid integer"),
    ("GET", "/api/handoffs?cursor=" + "9" * 30, 400, "'cursor' should be less"),
    ("GET", "/api/handoffs?staus=done", 400, "Did you mean 'status'?"),
    ("GET", "/api/absent", 404, "Not Found: GET /api/absent"),
    ("DELETE", "/api/handoffs", 405, "Method Not Allowed"),
]


@pytest.mark.parametrize(("path", "cases"), [("/api/messages", MESSAGES), ("/api/handoffs", HANDOFFS)])
async def test_a_bad_body_gets_one_sentence_and_writes_nothing(fleet, subtests, path, cases):
    size = await fleet.bus.log.size()

    for body, status, words in cases:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        reply = await fleet.operator.request("POST", path, data=io.BytesIO(data))
        with subtests.test(body=data[:40]):
            assert words in reply.error(status)

    assert await fleet.bus.log.size() == size


async def test_a_bad_address_gets_one_sentence(fleet, subtests):
    for method, path, status, words in ADDRESSES:
        reply = await fleet.operator.request(method, path)
        with subtests.test(path=path):
            assert words in reply.error(status)


async def test_a_body_that_is_not_compressed_as_it_says_is_refused(fleet):
    headers = {"Content-Encoding": "gzip"}

    reply = await fleet.operator.request("POST", "/api/messages", headers, data=b'{"text": "Hello"}')

    assert "its encoding is wrong" in reply.error(400)


async def test_a_body_is_read_as_scripts_really_send_it(fleet):
    body = json.dumps({"text": "🙂" * limits.TEXT_CHARS, "to": None, "id": 7}).encode("utf-8-sig")
    form = {"Content-Type": "application/x-www-form-urlencoded"}

    reply = await fleet.operator.request("POST", "/api/messages", form, data=body + b"\r\n")

    assert reply.expect(202)["id"] == "7"


async def test_a_change_that_is_not_decided_in_time_is_accepted_and_kept(fleet, monkeypatch):
    await fleet.operator.open("tech", conversation="c")
    await fleet.stop("handoff")
    monkeypatch.setattr(asking, "PATIENCE_S", 0.05)

    pending = (await fleet.operator.post("/api/handoffs/H-1/approve")).expect(202)
    await fleet.start("handoff")

    assert (await fleet.event("handoff.approved")).cause == pending["id"]


async def test_with_redis_down_calls_are_refused_and_nothing_accepted_is_lost(private_redis, start_fleet):
    fleet = await start_fleet(redis_url=private_redis.url, workers=["web", "handoff", "notifier"])
    await fleet.operator.say(FOR_TECH, conversation="c")

    private_redis.kill()
    refused = await fleet.operator.post("/api/messages", {"text": "Hello"})
    health = await fleet.with_token(None).get("/healthz")
    private_redis.start()
    await fleet.start("router")

    assert "Redis cannot be reached" in refused.error(503)
    assert refused.headers["Retry-After"] == "1"
    assert health.error(503) == "Redis cannot be reached."
    await until(lambda: fleet.events("notice.posted"))
    assert len(await fleet.events("message.received")) == 1


async def test_a_port_in_use_is_named(fleet):
    site = Site(fleet.environment | {"FLEETBUS_PORT": str(fleet.port)})

    with pytest.raises(FleetError, match=f"Port {fleet.port} on 127.0.0.1 is already in use"):
        await run_workers(site, fleet.bus, ["web"], asyncio.Event())


async def test_an_unforeseen_error_shows_the_caller_nothing_of_itself(fleet, monkeypatch, caplog):
    monkeypatch.setattr(handoffs, "page", lambda *_: {}["a detail"])

    reply = await fleet.operator.get("/api/handoffs")

    assert reply.error(500) == "Something went wrong in fleetbus. Its log has the cause."
    assert "a detail" in caplog.text
