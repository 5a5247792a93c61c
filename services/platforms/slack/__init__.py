"""Slack: Socket Mode in, the Web API out."""

from importlib.util import find_spec

from schemas.errors import FleetError
from services.platforms.model import Platform


def connect(url: str | None, token: str, app_token: str) -> Platform:
    if find_spec("slack_sdk") is None:
        advice = "From fleetbus's source folder, run: pipx install --force '.[slack]'"
        raise FleetError(f"Slack needs an extra package. {advice}")
    from services.platforms.slack.adapter import Slack

    return Slack(token, app_token, url)
