"""Opens a bot account. Call these inside a running loop, and end with `aclose`."""

from importlib.util import find_spec

from schemas.errors import FleetError
from services.platforms.model import Platform
from services.platforms.rocketchat.adapter import RocketChat
from services.platforms.sockets import SILENCE_S


def open_rocketchat(url: str, user_id: str, token: str, *, silence_s: float = SILENCE_S) -> Platform:
    return RocketChat(url, user_id, token, silence_s)


def open_slack(
    bot_token: str, app_token: str, url: str | None = None, *, silence_s: float = SILENCE_S
) -> Platform:
    if find_spec("slack_sdk") is None:
        raise FleetError("Slack needs an extra package. Run: pip install 'fleetbus[slack]'")
    from services.platforms.slack.adapter import Slack

    return Slack(bot_token, app_token, url, silence_s)
