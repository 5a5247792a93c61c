"""YouTrack's REST API: one request, a paged list, and what each failure means."""

import re
from collections.abc import Mapping
from typing import Any

import aiohttp
from pydantic_core import from_json

from schemas.errors import FleetError
from schemas.toolkits import YouTrack
from services.tools.masking import Mask
from services.tools.tool import Uncertain

TIMEOUT_S = 30
DEFAULT_PAGE = 42
"""Where a list stops unless more is asked for."""
MOST_ROWS = 50_000
_PAGE = 500

Json = dict[str, Any]


class Rest:
    def __init__(self, settings: YouTrack, environment: Mapping[str, str], mask: Mask) -> None:
        self._url, self._variable, self._mask = settings.url, settings.token_env, mask
        self._token = environment.get(settings.token_env, "").strip()
        self._http = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {self._token}", "Accept": "application/json"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_S, sock_connect=TIMEOUT_S / 3),
            trust_env=True,
        )

    async def aclose(self) -> None:
        await self._http.close()

    async def get(self, path: str, fields: str, **query: str | int) -> Any:
        try:
            return await self._request("GET", path, {"fields": fields, **query}, None)
        except Uncertain:
            raise FleetError("YouTrack is not answering. Try again later.", "unavailable") from None

    async def post(self, path: str, fields: str, body: Json) -> Any:
        """Never repeated: YouTrack has no idempotency key."""
        return await self._request("POST", path, {"fields": fields}, body)

    async def all(self, path: str, fields: str, **query: str) -> list[Json]:
        """Edits shift rows between pages, so rows are told apart by their ids."""
        rows: dict[str, Json] = {}
        skip, longest = 0, DEFAULT_PAGE
        while skip <= MOST_ROWS:
            page = await self.get(path, f"id,{fields}", **query, **{"$top": _PAGE, "$skip": skip})
            rows |= {row["id"]: row for row in page}
            # A server may cap a page below what was asked for.
            if len(page) < longest:
                return list(rows.values())
            skip, longest = skip + len(page), len(page)
        raise FleetError(f"More than {MOST_ROWS:,} entries match. Ask for less.", "too_large")

    async def _request(self, method: str, path: str, query: Json, body: Json | None) -> Any:
        if not self._token:
            raise FleetError(f"YouTrack is not set up: {self._variable} has no value.", "unavailable")
        try:
            async with self._http.request(
                method, f"{self._url}/api/{path}", params=query, json=body, allow_redirects=False
            ) as reply:
                status, text = reply.status, await reply.text("utf-8", "replace")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise FleetError("YouTrack cannot be reached, so nothing was done.", "unavailable") from None
        except (aiohttp.ClientError, TimeoutError):
            raise Uncertain from None
        try:
            answer = from_json(text)
        except ValueError:
            answer = None
        # Masked before anything is shortened, which could leave half of a secret. Numbers must stay numbers.
        if self._mask(text) != text:
            answer = self._mask.within(answer)
        if status == 200 and answer is not None:
            return answer
        raise self._failure(status, answer)

    def _failure(self, status: int, answer: Any) -> Exception:
        is_its_own = isinstance(answer, dict) and "error" in answer
        if status == 401:
            return FleetError(f"YouTrack refuses the token in {self._variable}.", "unauthenticated")
        if status == 403:
            return FleetError("The fleet's YouTrack account may not do that.", "forbidden")
        if status == 429:
            return FleetError("YouTrack asks for fewer requests. Try again later.", "unavailable")
        if status > 500 or (status == 500 and not is_its_own):
            return Uncertain()
        if not is_its_own:
            return FleetError(f"What answered (HTTP {status}) is not YouTrack's API. Check its 'url'.")
        if status == 404:
            return FleetError("YouTrack has no such ticket or project.", "unknown")
        reasons = [answer.get("error_description") or answer["error"]]
        reasons += [child.get("error") for child in answer.get("error_children") or ()]
        reason = re.sub(r"\s+", " ", "; ".join(map(str, reasons)))[:400]
        return FleetError(f"YouTrack refused, and changed nothing: {reason}")
