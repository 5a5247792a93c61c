import pytest

from tests.standins.youtrack import YouTrack

PEOPLE = {
    "marta": {"name": "Marta", "admin": True},
    "sam": {"name": "Sam", "youtrack": "s.lee"},
    "peter": {"name": "Peter Novak", "youtrack": "p.novak"},
    "olga": {"name": "Olga"},
    "nina": {"name": "Nina"},
}


@pytest.fixture
async def youtrack():
    async with YouTrack() as server:
        server.user("p.novak", "P. Novak")
        server.user("s.lee", "Samantha Lee")
        server.user("olga.k", "Olga Kovář")
        for key, name in {"WEB": "Website", "OPS": "Office", "HR": "Personnel"}.items():
            server.project(key, name)
        yield server


@pytest.fixture
def equipped(staffed, youtrack):
    """Starts a fleet whose tools reach WEB and OPS, but not HR. Keywords go to `tools.youtrack`."""

    async def start(agents=None, tools=None, environment=None, **keys):
        section = {"url": youtrack.url, "token_env": "YOUTRACK_TOKEN", "projects": ["WEB", "OPS"]} | keys
        return await staffed(
            agents or {"support": {"tools": ["youtrack", "knowledge"]}},
            tools={"youtrack": section, "knowledge": {"path": "knowledge"}} | (tools or {}),
            environment={"YOUTRACK_TOKEN": youtrack.token} | (environment or {}),
            people=PEOPLE,
        )

    return start


@pytest.fixture
def pages(tmp_path):
    (folder := tmp_path / "knowledge").mkdir()
    return folder
