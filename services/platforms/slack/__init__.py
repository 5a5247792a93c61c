"""Slack: Socket Mode in, the Web API out."""

from importlib.util import find_spec

from schemas.errors import FleetError
from services.platforms.model import Platform


def connect(url: str | None, token: str, app_token: str) -> Platform:
    if find_spec("slack_sdk") is None:
        raise FleetError("Slack needs an extra package. Run: pip install 'fleetbus[slack]'")
    from services.platforms.slack.adapter import Slack

    return Slack(token, app_token, url)
