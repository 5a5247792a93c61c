import hmac
import logging

import pytest

from bus import dead_letters
from services.notifier import webhooks
from tests.standins.webhook import DISCONNECT, HANG, Webhooks
from tests.support.fleet import CHARTER
from tests.support.waiting import until


@pytest.fixture
async def hooks():
    async with Webhooks() as hooks:
        yield hooks


@pytest.fixture
async def fleet(hooks, start_fleet):
    """Tech's URL is in the charter, and Finance's in the environment."""
    charter = CHARTER.replace("[peter]", f"[peter]\n    notification_webhook: {hooks.url('tech')}")
    charter = charter.replace("[olga]", "[olga]\n    notification_webhook_env: FINANCE_HOOK")
    return await start_fleet(charter, environment={"FINANCE_HOOK": hooks.url("finance")})


async def test_a_post_is_signed_and_named_by_its_key(fleet, hooks):
    opened = await fleet.operator.open("tech", "Zażółć fails")

    await fleet.event("webhook.delivered")

    (post,) = hooks.accepted["tech"]
    key, sent = post.headers["Idempotency-Key"], post.headers["X-Fleetbus-Timestamp"]
    signature = hmac.new(b"the-webhook-secret", f"{key}.{sent}.".encode() + post.body, "sha256").hexdigest()
    assert post.headers["X-Fleetbus-Signature"] == f"sha256={signature}"
    assert post.json["text"].startswith("H-1 from the operator, waiting for approval: Zażółć fails")
    facts = {"id": key, "department": "tech", "handoff": "H-1", "status": "blocked", "trail": opened["trail"]}
    assert post.json["fleetbus"] == facts


@pytest.mark.parametrize("fault", [500, 503, 408, 429, DISCONNECT])
async def test_a_fault_is_retried_under_the_same_key_and_nothing_overtakes(fleet, hooks, fault):
    hooks.faults["tech"] = [fault, fault]

    await fleet.operator.open("tech")
    await until(lambda: hooks.attempts["tech"])
    await fleet.operator.open("tech")
    await fleet.idle()

    keys = [post.headers["Idempotency-Key"] for post in hooks.attempts["tech"]]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert [text[:3] for text in hooks.texts("tech")] == ["H-1", "H-2"]


async def test_a_webhook_that_never_answers_is_tried_again(fleet, hooks, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_S", 0.1)
    hooks.faults["tech"] = [HANG]

    await fleet.operator.open("tech")

    await fleet.event("webhook.delivered")
    assert len(hooks.attempts["tech"]) >= 2


async def test_the_wait_that_a_rate_limit_names_is_kept(fleet, hooks):
    hooks.faults["tech"] = [(429, {"Retry-After": "600"})]

    opened = await fleet.operator.open("tech")

    ((_, due),) = await until(lambda: fleet.bus.redis.zrange(fleet.bus.keys.timers, 0, -1, withscores=True))
    assert due >= (await fleet.bus.log.trail(opened["trail"]))[0].time + 600_000


@pytest.mark.parametrize("faults", [[HANG], [(503, {"Retry-After": "600"})]], ids=["hangs", "is down"])
async def test_one_dead_webhook_delays_nobody_else(fleet, hooks, faults):
    hooks.faults["tech"] = list(faults)
    for _ in range(20):
        await fleet.operator.open("tech", conversation="mine")

    await fleet.operator.open("finance")

    await until(lambda: hooks.accepted["finance"])
    await fleet.operator.hears("mine", "Handed to Tech as H-20")
    await fleet.operator.hears("@tech", "H-20 from")
    assert (len(hooks.attempts["tech"]), hooks.accepted["tech"]) == (1, [])
    hooks.release.set()


@pytest.mark.parametrize("status", [400, 403, 404, 410, 307])
async def test_a_refusal_goes_to_the_dead_letters_and_can_be_retried(fleet, hooks, status):
    hooks.faults["tech"] = [(status, {"Location": hooks.url("elsewhere")})]
    await fleet.operator.open("tech")

    ((name, letter),) = (await until(fleet.dead_letters)).items()
    assert letter.reason == f"The webhook of 'tech' answered {status}. Check its URL."
    await dead_letters.settle(fleet.bus, name, "operator", retry=True)

    await fleet.event("webhook.delivered")
    assert (len(hooks.accepted["tech"]), hooks.attempts["elsewhere"]) == (1, [])


async def test_a_webhook_that_stays_down_is_given_up_and_its_url_is_never_told(
    fleet, hooks, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "bus")
    monkeypatch.setattr(webhooks, "PATIENCE_S", 0)
    hooks.faults["tech"] = [DISCONNECT] * 10
    fleet.expected_dead_letters = 1

    await fleet.operator.open("tech")

    assert "'tech' cannot be reached" in (await fleet.event("work.failed")).data.reason
    assert "gave up" in caplog.text
    assert "/hooks/" not in f"{await fleet.bus.log.latest(100)}{caplog.text}"


async def test_a_notice_waits_for_its_webhooks_variable(fleet, hooks):
    await fleet.stop("notifier")
    url = fleet.environment.pop("FINANCE_HOOK")
    await fleet.start("notifier")
    await fleet.operator.open("finance")
    await until(lambda: fleet.bus.redis.zcard(fleet.bus.keys.timers))

    await fleet.stop("notifier")
    fleet.environment["FINANCE_HOOK"] = url
    await fleet.start("notifier")

    await fleet.event("webhook.delivered")
    assert len(hooks.accepted["finance"]) == 1


@pytest.mark.parametrize(
    ("typed", "active"),
    [
        ("<!channel> look", "<!"),
        ("<https://example.com|the wiki>", "<h"),
        ("[the wiki](https://example.com)", "]("),
        ("**@all** look", "@all"),
        ("https://chat.example.com/group/x?msg=abc", "?msg="),
    ],
)
async def test_what_people_type_stays_text_in_a_chat(fleet, hooks, typed, active):
    await fleet.operator.open("tech", f"{typed} from sam@example.com")

    (text,) = await until(lambda: hooks.texts("tech"))

    assert active not in text
    assert "from sam@example.com" in text


async def test_a_long_notice_is_cut_to_what_a_chat_accepts(fleet, hooks):
    await fleet.operator.open("tech")

    await fleet.operator.do("comment", "H-1", note="& " * 10_000)
    await fleet.idle()

    assert len(hooks.texts("tech")[1]) == webhooks.TEXT_CHARS
