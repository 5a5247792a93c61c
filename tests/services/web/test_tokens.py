import pytest

from schemas.errors import FleetError
from services.desk import tokens
from services.web import api
from tests.support.fleet import CHARTER


async def test_every_route_but_health_needs_a_token(fleet):
    nobody = fleet.with_token(None)
    routes = [(route.method, route.path.replace("{", "").replace("}", "")) for route in api.routes]

    for method, path in [*routes, ("GET", "/metrics"), ("GET", "/api/absent")]:
        reply = await nobody.request(method, path)
        assert "Authorization: Bearer TOKEN" in reply.error(401)
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert (await nobody.get("/healthz")).status == 200


async def test_a_wrong_token_is_refused(fleet):
    token = (await fleet.as_person("sam")).token

    for wrong in (token[:-1], token.rpartition("_")[0], tokens.digest(token), "fb_", "żółć"):
        assert "unknown or has been revoked" in (await fleet.with_token(wrong).get("/api/handoffs")).error(
            401
        )


async def test_each_kind_of_token_reaches_only_its_routes(fleet):
    clients = {
        "operator": fleet.operator,
        "admin": await fleet.as_person("marta"),
        "person": await fleet.as_person("sam"),
        "agent": await fleet.as_agent("tech"),
        "metrics": await fleet.as_metrics(),
    }

    reached = {
        kind: [(await client.get(path)).status for path in ("/api/handoffs", "/metrics")]
        for kind, client in clients.items()
    }

    assert reached == {
        "operator": [200, 200],
        "admin": [200, 200],
        "person": [200, 403],
        "agent": [200, 403],
        "metrics": [403, 200],
    }


async def test_a_metrics_token_is_nobodys_whatever_it_was_made_with(fleet):
    created = await tokens.create(await fleet.caller(), "metrics", "marta")

    assert "/metrics alone" in (await fleet.with_token(created["token"]).get("/api/handoffs")).error(403)


async def test_a_token_is_shown_once_and_stored_as_a_digest(fleet):
    secret = (await fleet.as_person("Sam")).token.rpartition("_")[2]

    (listed,) = await tokens.every(await fleet.caller())

    assert (listed["kind"], listed["subject"]) == ("person", "sam")
    assert secret not in f"{listed}{await fleet.bus.log.latest(100)}"


async def test_revoking_stops_that_token_at_once(fleet):
    first, second = await fleet.as_people("sam", "sam")
    operator = await fleet.caller()

    revoked = await tokens.revoke(operator, first.token)

    assert [(await each.get("/api/handoffs")).status for each in (first, second)] == [401, 200]
    with pytest.raises(FleetError, match="no such token"):
        await tokens.revoke(operator, revoked["id"])


async def test_a_token_stops_when_its_holder_leaves_the_charter(fleet):
    holders = await fleet.as_person("nina"), await fleet.as_agent("office")

    await fleet.apply(CHARTER.replace("nina:", "nino:").partition("  office:")[0])

    for holder in holders:
        assert "is not in the charter" in (await holder.get("/api/handoffs")).error(401)


@pytest.mark.parametrize(("kind", "typed", "meant"), [("person", "petr", "peter"), ("agent", "teck", "tech")])
async def test_a_token_is_only_for_someone_in_the_charter(fleet, kind, typed, meant):
    with pytest.raises(FleetError, match=f"Did you mean '{meant}'"):
        await tokens.create(await fleet.caller(), kind, typed)
