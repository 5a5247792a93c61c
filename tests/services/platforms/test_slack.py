"""What only Slack does."""

import subprocess
import sys

import aiohttp
import pytest

from services.platforms.checks import diagnose
from services.platforms.errors import Refused, TryAgain
from services.platforms.model import Button
from tests.services.platforms.reading import heard
from tests.standins.rocketchat_and_slack import Attachment
from tests.support.waiting import until


@pytest.fixture
def platform_name():
    return "slack"


@pytest.mark.parametrize("lookups_fail", [False, True])
async def test_a_press_is_a_command_in_the_messages_thread(server, platform, room, ana, lookups_fail):
    buttons = [Button("Approve", "!approve H-1"), Button("Reject", "!reject H-1")]
    notice = await platform.post(room, "H-1 is waiting @here", key="1", buttons=buttons)
    async with platform.listen() as messages:
        server.fail("any", "5xx", times=2 * lookups_fail)
        server.press(notice, ana, "Reject")
        press = await heard(messages)

    assert (press.text, press.author, press.room, press.thread) == ("!reject H-1", ana, room, notice)
    assert press.pressed and press.mentioned and press.id != notice
    assert server.pings == []


async def test_a_message_is_acknowledged_only_once_it_was_dealt_with(server, platform, room, ana):
    server.redeliver_s = 0.3
    async with platform.listen() as messages:
        said = server.say(room, ana, "first")
        await heard(messages)
    assert server.acks == []

    async with platform.listen() as messages:
        assert (await heard(messages)).id == said
        server.say(room, ana, "second")
        await heard(messages)
        await until(lambda: server.acks)


async def test_a_request_to_reconnect_ends_the_connection(server, platform):
    with pytest.raises(TryAgain):
        async with platform.listen() as messages:
            server.ask_to_reconnect()
            await heard(messages)


async def test_links_channels_and_clips_are_read(server, platform, room, ana):
    text = "<#C1|tech> <!here> <https://a.example?x=1&amp;y=2> "
    text += "<http://b.example|b.example> <https://c.example|C> &lt;"
    async with platform.listen() as messages:
        server.say(room, ana, text, files=[Attachment("audio_message.mp4", b"sound", "video/mp4")])
        message = await heard(messages)
    assert message.text == "#tech @here https://a.example?x=1&y=2 b.example [C](https://c.example) &lt;"
    assert message.files[0].voice


async def test_a_person_is_found_by_email(platform, ana):
    assert (await platform.find_person("ana@example.com")).id == ana


async def test_a_missing_scope_is_named(server, platform, room):
    server.scopes -= {"chat:write"}
    with pytest.raises(Refused, match="chat:write"):
        await platform.post(room, "hello", key="1")
    [failed] = [check for check in await diagnose(platform) if not check.ok]
    assert "chat:write" in failed.detail


async def test_the_doctor_tells_the_two_tokens_apart(server, connect):
    tokens = server.account()
    [failed] = [check for check in await diagnose(connect(app_token=tokens["bot_token"])) if not check.ok]
    assert "xapp-" in failed.detail
    [failed] = await diagnose(connect(bot_token=tokens["app_token"]))
    assert "xoxb-" in failed.detail


async def test_the_stand_in_does_ping_for_raw_text(server, room):
    headers = {"Authorization": f"Bearer {server.account()['bot_token']}"}
    async with aiohttp.ClientSession(server.url, headers=headers) as http:
        await http.post("/api/chat.postMessage", json={"channel": room, "text": "<!channel>"})
    assert server.pings == ["<!channel>"]


def test_the_sdk_is_imported_only_when_slack_is_used():
    code = "import sys, services.platforms.accounts; sys.exit('slack_sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
