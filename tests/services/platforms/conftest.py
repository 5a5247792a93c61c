import pytest

from services.platforms.rocketchat.adapter import RocketChat
from services.platforms.slack.adapter import Slack
from tests.standins.rocketchat import RocketChatServer
from tests.standins.slack import SlackServer

SERVERS = {"rocketchat": RocketChatServer, "slack": SlackServer}
OPENERS = {"rocketchat": RocketChat, "slack": Slack}


@pytest.fixture(params=SERVERS)
def platform_name(request):
    return request.param


@pytest.fixture
def server(platform_name):
    with SERVERS[platform_name]() as server:
        yield server


@pytest.fixture
async def connect(server):
    opened = []

    def connect(bot=None, **changes):
        opened.append(OPENERS[server.name](**server.account(bot) | changes))
        return opened[-1]

    yield connect
    for platform in opened:
        await platform.aclose()


@pytest.fixture
async def platform(connect):
    return connect()


@pytest.fixture
def ana(server):
    return server.add_user("ana", "Ana Lima")


@pytest.fixture
def room(server, ana):
    return server.add_room("support", ana)
