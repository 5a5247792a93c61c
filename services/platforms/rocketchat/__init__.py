"""Rocket.Chat: DDP in, REST out."""

from services.platforms.model import Platform


def connect(url: str, user_id: str, token: str) -> Platform:
    from services.platforms.rocketchat.adapter import RocketChat

    return RocketChat(url, user_id, token)
