import pytest

from tests.standins.model import Model
from tests.support.agents import obedient, staffed_charter


@pytest.fixture
async def model():
    async with Model(obedient) as server:
        yield server


@pytest.fixture
def staffed(model, start_fleet):
    """Starts a fleet with these profiles; by default, Support's alone."""

    async def start(profiles=None, *, environment=None, **charter):
        text = staffed_charter(model, profiles or {"support": {}}, **charter)
        return await start_fleet(text, environment=environment)

    return start
