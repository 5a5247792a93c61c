"""Slack's Web API, and what its errors mean."""

import logging
import re
from collections.abc import AsyncIterator, Mapping
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from services.platforms.errors import Misconfigured, PlatformError, Refused, TryAgain
from services.platforms.sockets import Json
from services.platforms.transport import LONGEST_WAIT_S, http_error, reaching

NAME = "Slack"

_RATE_LIMITED = {"ratelimited", "rate_limited"}
_PASSING = {
    "fatal_error",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_SIGNED_OUT = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_FIXES = {
    "channel_not_found": "If the channel is private, invite the bot to it.",
    "not_in_channel": "Invite the bot to the channel.",
    "is_archived": "Unarchive the channel.",
}

# At debug level the SDK logs whole messages.
_sdk_log = logging.getLogger(__name__)
_sdk_log.setLevel(logging.INFO)


class Web:
    def __init__(self, http: aiohttp.ClientSession, url: str, token: str, token_fix: str) -> None:
        self._token_fix = token_fix
        self._client = AsyncWebClient(token, f"{url}/api/", session=http, retry_handlers=[], logger=_sdk_log)
        # The SDK takes a proxy from the environment and ignores NO_PROXY.
        self._client.proxy = None

    async def get(self, method: str, **query: object) -> Json:
        return (await self.call(method, http_verb="GET", params=query))[0]

    async def post(self, method: str, **query: object) -> Json:
        return (await self.call(method, params=query))[0]

    async def pages(self, method: str, **query: object) -> AsyncIterator[Json]:
        cursor = None
        while True:
            yield (page := await self.get(method, cursor=cursor, **query))
            if not (cursor := next_cursor(page)):
                return

    async def call(self, method: str, **request: Any) -> tuple[Json, Mapping[str, str]]:
        try:
            with reaching(NAME):
                reply = await self._client.api_call(method, **request)
        except SlackApiError as error:
            raise self._error(method, error.response) from None
        except AttributeError:
            # The SDK trips over a 200 in plain text.
            raise _unreadable(method) from None
        if not isinstance(reply.data, dict):
            raise _unreadable(method)
        return reply.data, reply.headers

    def _error(self, method: str, reply: Any) -> PlatformError:
        # For broken JSON the SDK hands over aiohttp's response, not its own.
        status = reply.status if isinstance(reply, aiohttp.ClientResponse) else reply.status_code
        body = data if isinstance(data := getattr(reply, "data", None), dict) else {}
        code = str(body.get("error", ""))
        if status == 429 or code in _RATE_LIMITED:
            wait = reply.headers.get("Retry-After", "")
            after_s = min(int(wait), LONGEST_WAIT_S) if re.fullmatch("[0-9]{1,9}", wait) else 1
            return TryAgain(f"{NAME} is limiting calls to {method}.", "rate_limited", after_s)
        if code in _SIGNED_OUT:
            return Misconfigured(f"{NAME} does not accept a token ({code}). {self._token_fix}", "bad_token")
        if code in _PASSING:
            return TryAgain(f"{NAME} could not finish {method} ({code}).", code)
        if status != 200:
            return http_error(NAME, status, method)
        if not code:
            return _unreadable(method)
        fix = (
            f"Add the scope {body['needed']} and reinstall the app." if "needed" in body else _FIXES.get(code)
        )
        return Refused(f"{NAME} refused {method} ({code}). {fix or ''}".strip(), code)


def _unreadable(method: str) -> TryAgain:
    return TryAgain(f"The answer to {method} is not {NAME}'s.", "unreadable")


def next_cursor(page: Json) -> str | None:
    return (page.get("response_metadata") or {}).get("next_cursor") or None
