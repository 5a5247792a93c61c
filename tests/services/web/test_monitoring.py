import asyncio

from prometheus_client.parser import text_string_to_metric_families

from services.cli.records.keeper import archive_older
from tests.standins.webhook import Webhooks
from tests.support.fleet import CHARTER, FOR_FINANCE, FOR_TECH, UNCLEAR
from tests.support.waiting import until


async def samples(fleet):
    families = text_string_to_metric_families((await fleet.operator.get("/metrics")).expect(200))
    return {
        (each.name, *(each.labels[label] for label in sorted(each.labels))): each.value
        for family in families
        for each in family.samples
    }


async def test_health_names_the_worker_that_is_missing(fleet):
    await fleet.stop("router")
    assert (await fleet.operator.get("/healthz")).error(503) == "No worker is running for: router."

    await fleet.start("router")
    assert (await fleet.operator.get("/healthz")).expect(200) == {"status": "ok"}


async def test_metrics_show_the_work_done_and_the_work_waiting(fleet):
    handled = ("fleetbus_events_handled_total", "router")
    before = await samples(fleet)
    await fleet.operator.ask(FOR_TECH)
    await fleet.stop("router")
    await fleet.operator.say(FOR_TECH)

    after = await samples(fleet)

    assert all(name.startswith("fleetbus_") for name, *_ in after)
    assert after[handled] == before[handled] + 1
    assert after["fleetbus_handoffs", "tech", "blocked"] == 1
    assert (after["fleetbus_backlog", "router"], after["fleetbus_replicas", "router"]) == (1, 0)
    assert after["fleetbus_dead_letters",] == 0


async def test_every_series_is_there_from_the_start_and_no_request_adds_one(staffed):
    fleet = await staffed({"support": {}, "tech": {}})
    await until(lambda: fleet.bus.replicas("agent:tech"))
    await until(lambda: fleet.bus.replicas("tools"))
    before = await samples(fleet)
    nina = await fleet.as_person("nina")

    await nina.ask("Hello", to="support,tech")
    await nina.ask(UNCLEAR)
    await nina.ask(FOR_FINANCE)
    await fleet.idle()

    after = await samples(fleet)
    assert after.keys() == before.keys()
    assert before["fleetbus_model_tokens_total", "input", "tech"] == 0
    outcomes = {key[1]: count for key, count in after.items() if key[0] == "fleetbus_router_outcomes_total"}
    assert outcomes == {"addressed": 1, "asked": 1, "sure": 1, "picked": 0, "follow_up": 0}
    assert after["fleetbus_active_people", "finance", "week"] == 1
    assert after["fleetbus_requests_today", "finance"] == 1


async def test_totals_agree_with_the_log_across_replicas_restarts_and_archiving(staffed):
    fleet = await staffed()
    await fleet.start("agent", "handoff", "conversation")
    await asyncio.gather(*(fleet.operator.ask(f"Hello {n}", to="support") for n in range(20)))
    for _ in range(3):
        handoff = (await fleet.operator.open("tech"))["id"]
        await fleet.operator.do("approve", handoff)
    await fleet.operator.do("complete", handoff, note="Done.")
    await fleet.idle()
    assert await archive_older(fleet.bus, 0)
    await fleet.stop("agent", "web")
    await fleet.start("web")

    found = await samples(fleet)

    answers = [event.data for event in await fleet.events("model.answered")]
    assert found["fleetbus_model_seconds_count", "support"] == len(answers) == 20
    assert found["fleetbus_model_seconds_sum", "support"] == sum(each.milliseconds for each in answers) / 1000
    assert found["fleetbus_model_seconds_bucket", "0.25", "support"] == sum(
        each.milliseconds <= 250 for each in answers
    )
    used = sum(each.reply.usage.input for each in answers)
    assert found["fleetbus_model_tokens_total", "input", "support"] == used > 0
    opened = (await fleet.events("handoff.opened"))[-1].data.at
    completed = (await fleet.event("handoff.completed")).data.at
    assert found["fleetbus_handoff_resolution_seconds_sum", "tech"] == (completed - opened) / 1000
    assert found["fleetbus_handoff_approval_seconds_count", "tech"] == 3
    assert found["fleetbus_handoffs_received_total", "tech"] == 3
    assert found["fleetbus_handoffs_ended_total", "tech", "done"] == 1
    assert found["fleetbus_handoffs", "tech", "ready"] == 2


async def test_a_backlog_counts_what_waits_behind_a_key_and_has_an_age(fleet):
    await fleet.stop("router")
    for _ in range(3):
        await fleet.operator.say(FOR_TECH, conversation="one")

    found = await samples(fleet)

    assert found["fleetbus_backlog", "router"] == 3
    assert found["fleetbus_backlog_age_seconds", "router"] > 0
    assert found["fleetbus_backlog_age_seconds", "group"] == 0


async def test_a_delivery_that_is_given_up_is_counted(start_fleet):
    with_webhook = CHARTER.replace("  tech:\n", "  tech:\n    notification_webhook_env: HOOK\n")
    async with Webhooks() as webhooks:
        fleet = await start_fleet(with_webhook, environment={"HOOK": webhooks.url("tech")})
        fleet.expected_dead_letters = 1
        webhooks.faults["tech"] = [404]

        await fleet.operator.open("tech")
        await fleet.event("work.failed")

    found = await samples(fleet)
    assert found["fleetbus_delivery_failures_total",] == found["fleetbus_dead_letters",] == 1
