"""One suite for both platforms."""

import pytest

from services.ingress import listener
from tests.support.agents import staffed_charter
from tests.support.chat import SERVERS, Office
from tests.support.waiting import until


@pytest.fixture(params=SERVERS)
def platform_name(request):
    return request.param


@pytest.fixture
def server(platform_name):
    with SERVERS[platform_name]() as server:
        yield server


@pytest.fixture
def office(server):
    return Office(server)


@pytest.fixture
def start(office, model, start_fleet, monkeypatch):
    """Starts a fleet in the office. By default its one bot is Support's agent."""
    monkeypatch.setattr(listener, "FIRST_PAUSE_S", 0.01)
    monkeypatch.setattr(listener, "MISCONFIGURED_PAUSE_S", 0.05)

    async def start(accounts=None, profiles=None, platforms=None, listeners=None, **top):
        accounts = accounts or office.account(profile="support")
        charter = office.charter(accounts, **platforms or {})
        text = staffed_charter(model, {"support": {}} if profiles is None else profiles, charter, **top)
        fleet = await start_fleet(text, environment=office.environment)
        listeners = listeners or (len(accounts) if isinstance(accounts, list) else 1)
        await until(lambda: office.server.listeners() == listeners)
        return fleet

    return start


@pytest.fixture
def settle(office):
    """Waits until all that was said so far has been dealt with, by following it with a command."""

    async def settle(fleet):
        await office.hears("Commands start", thread=office.mention(office.marta, "!help"))
        await fleet.idle()

    return settle
