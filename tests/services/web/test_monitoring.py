from prometheus_client.parser import text_string_to_metric_families

from tests.support.fleet import FOR_TECH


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
