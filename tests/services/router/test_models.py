"""A model that settles unsure cases, and an encoder on a server."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from services.cli.explaining.tree import draw
from services.router import settling
from services.views.examples import CHANGES
from tests.standins.model import Model
from tests.standins.model_script import Overloaded
from tests.support.agents import Gate, staffed_charter
from tests.support.fleet import FOR_TECH, UNCLEAR
from tests.support.waiting import until

SETTLED = {"router": {"settled_by": "support"}}


async def test_a_model_settles_an_unsure_request_and_that_is_no_example(start_fleet):
    async with Model(lambda _: "Office.") as model:
        fleet = await start_fleet(staffed_charter(model, {"support": {}}, **SETTLED))

        assert "Handed to Office" in await fleet.operator.ask(UNCLEAR)
        assert "Handed to Tech" in await fleet.operator.ask(FOR_TECH)

        assert "a model settled it" in draw(await fleet.operator.trail("H-1"))
        assert len(await fleet.events("owner.asked")) == 1
        assert not await fleet.bus.all(CHANGES)


@pytest.mark.parametrize("script", [lambda _: "UNSURE", lambda _: "legal", lambda _: Overloaded()])
async def test_the_person_is_asked_when_the_model_does_not_settle_it(start_fleet, script):
    async with Model(script) as model:
        fleet = await start_fleet(staffed_charter(model, {"support": {}}, **SETTLED))

        assert "I am not sure" in await fleet.operator.ask(UNCLEAR, conversation="c")
        await fleet.operator.ask("office", conversation="c")

        assert (await fleet.operator.handoff("H-1"))["context"] == UNCLEAR


async def test_the_person_is_asked_when_the_model_is_slow_and_its_late_answer_is_ignored(
    start_fleet, monkeypatch
):
    monkeypatch.setattr(settling, "PATIENCE_MS", 200)
    async with Model(gate := Gate(lambda _: "office")) as model:
        fleet = await start_fleet(staffed_charter(model, {"support": {}}, **SETTLED))

        assert "I am not sure" in await fleet.operator.ask("Something slow came up")
        gate.opened.set()
        await fleet.idle()

        assert await fleet.operator.handoffs() == []


async def test_whoever_may_not_use_the_profile_is_asked_at_once(staffed):
    fleet = await staffed({"support": {"allow": ["sam"]}}, **SETTLED)

    assert "I am not sure" in await (await fleet.as_person("nina")).ask(UNCLEAR)
    assert await fleet.events("owner.asked") == []


@pytest.fixture
async def server(embedder):
    """Speaks OpenAI's embeddings format, with its rows out of order. It fails once for each of `faults`."""

    async def embeddings(request):
        server.keys.add(request.headers.get("Authorization"))
        if server.faults:
            return web.json_response({"error": {"message": "No."}}, status=server.faults.pop())
        vectors = 3 * embedder.encode((await request.json())["input"])
        rows = [{"index": place, "embedding": vector.tolist()} for place, vector in enumerate(vectors)]
        return web.json_response({"object": "list", "data": rows[::-1]})

    app = web.Application()
    app.router.add_post("/v1/embeddings", embeddings)
    async with TestServer(app) as server:
        server.keys, server.faults = set(), []
        server.routing = {"encoder": "small", "base_url": str(server.make_url("/v1"))}
        yield server


async def test_an_encoder_on_a_server_routes_and_its_outage_is_waited_out(staffed, server):
    server.faults += [503, 429]
    fleet = await staffed(router=server.routing)

    assert "Handed to Tech" in await fleet.operator.ask(FOR_TECH)
    assert (server.keys, server.faults) == ({None}, [])


async def test_a_server_that_refuses_is_reported(staffed, server):
    server.faults += [401]
    fleet = await staffed(router=server.routing)
    fleet.expected_dead_letters = 1

    await fleet.operator.say(FOR_TECH)

    assert "refused the request (HTTP 401)" in str(await until(fleet.dead_letters))


async def test_an_encoders_key_stays_with_the_agent_worker(staffed, server):
    fleet = await staffed(router=server.routing | {"api_key_env": "KEY"}, environment={"KEY": "s3cret"})

    assert "Handed to Tech" in await fleet.operator.ask(FOR_TECH)
    assert server.keys == {"Bearer s3cret"}
    assert "s3cret" not in str(await fleet.events())
