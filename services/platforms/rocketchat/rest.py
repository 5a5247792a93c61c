"""Rocket.Chat's REST API, and what its many shapes of error mean."""

import json
import re
from collections.abc import Mapping
from typing import Any

import aiohttp

from services.platforms.errors import Misconfigured, PlatformError, Refused, TryAgain
from services.platforms.sockets import Json
from services.platforms.transport import TRANSFER, http_error, is_passing, reaching, server_time_ms

NAME = "Rocket.Chat"
UNEXPLAINED = "unexplained"

_LONGEST_WINDOW_S = 300
_FIXES = {
    "error-not-allowed": "Check that the bot is in the room and that the room is not encrypted.",
    "error-action-not-allowed": "The bot lacks a permission. For topics, make it a moderator of the room.",
    "room_is_archived": "Unarchive the room.",
    "read_only": "Let the bot write in this read-only room.",
    "You_have_been_muted": "Unmute the bot there.",
}


def bad_token() -> Misconfigured:
    return Misconfigured(
        f"{NAME} does not accept the bot's token and user id. "
        "Sign in as the bot, create a personal access token, and copy both.",
        "bad_token",
    )


class Rest:
    def __init__(self, http: aiohttp.ClientSession, url: str, user_id: str, token: str) -> None:
        self._http, self._url = http, url
        self.credentials = {"X-User-Id": user_id, "X-Auth-Token": token}

    async def get(self, route: str, **query: str | int) -> Json:
        return (await self._call("GET", route, params=query))[0]

    async def post(self, route: str, **body: object) -> Json:
        return (await self._call("POST", route, json=body))[0]

    async def post_form(self, route: str, form: aiohttp.FormData) -> Json:
        return (await self._call("POST", route, data=form, timeout=TRANSFER))[0]

    async def now_ms(self) -> int:
        return server_time_ms((await self._call("GET", "me"))[1])

    async def _call(self, method: str, route: str, **request: Any) -> tuple[Json, Mapping[str, str]]:
        url = f"{self._url}/api/v1/{route}"
        with reaching(NAME):
            async with self._http.request(method, url, headers=self.credentials, **request) as reply:
                body = _parse(await reply.read())
        if reply.status == 200 and body.get("success"):
            return body, reply.headers
        raise _error(route.partition("/")[0], reply.status, body, reply.headers)


def _parse(content: bytes) -> Json:
    try:
        return {**json.loads(content)}
    except (ValueError, TypeError):
        return {}


def _error(route: str, status: int, body: Json, headers: Mapping[str, str]) -> PlatformError:
    if status == 401:
        return bad_token()
    if status == 429:
        sentence = f"{NAME} is limiting calls to {route}. An account with the 'bot' role has no such limit."
        return TryAgain(sentence, "rate_limited", _wait_s(headers))
    if status == 200:
        return TryAgain(f"The answer to {route} is not {NAME}'s. Check the platform's url.", "unreadable")
    if is_passing(status) or status not in (400, 403):
        return http_error(NAME, status, route)
    code = _code(body)
    if code == "totp-required":
        return Misconfigured(
            f"{NAME} asks the bot for a second factor (totp-required). "
            "Create its token again with 'Ignore Two Factor Authentication'.",
            code,
        )
    sentence = f"{NAME} refused {route} ({code}). {_FIXES.get(code, '')}".strip()
    return Refused(sentence, "too_large" if code.endswith(("too-large", "size-exceeded")) else code)


def _code(body: Json) -> str:
    """Free text is never passed on, since it may repeat the message."""
    said = str(body.get("errorType") or body.get("error") or "")
    if re.fullmatch(r"[\w-]{1,60}|Not Allowed", said):
        return said
    return "read_only" if re.search("read.?only", said, re.IGNORECASE) else UNEXPLAINED


def _wait_s(headers: Mapping[str, str]) -> float:
    reset = headers.get("X-RateLimit-Reset", "")
    if not re.fullmatch("[0-9]{1,15}", reset):
        return 1
    return min(max((int(reset) - server_time_ms(headers)) / 1000, 0.1), _LONGEST_WINDOW_S)
