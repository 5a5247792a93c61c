"""Posts a department's notices to its webhook: signed, repeatable, and inert in a chat."""

import hashlib
import hmac
import json
import re
import time
from collections.abc import Mapping

import aiohttp

from bus.handlers import Hopeless, Retry
from schemas.charter_file import LocalCharter, is_web_address
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events.messages import NoticePosted
from services.platforms.markdown import ZERO_WIDTH_SPACE
from services.platforms.rocketchat.rendering import defuse
from services.platforms.slack.rendering import escape

TIMEOUT_S = 10
PATIENCE_S = 24 * 3600
# Rocket.Chat refuses a message of more than 5,000 characters by default.
TEXT_CHARS = 4000


def inert(text: str) -> str:
    """A webhook may lead to either platform. Rocket.Chat also reads `[…](…)` as a disguised link."""
    text = defuse(escape(text)).replace("](", f"]{ZERO_WIDTH_SPACE}(")
    return text if len(text) <= TEXT_CHARS else text[: TEXT_CHARS - 1] + "…"


class Webhooks:
    def __init__(
        self, http: aiohttp.ClientSession, charter: LocalCharter, environment: Mapping[str, str], secret: str
    ) -> None:
        self._http, self._charter, self._environment, self._secret = (
            http,
            charter,
            environment,
            secret.encode(),
        )

    async def deliver(self, department: str, event: Event[NoticePosted], key: str) -> None:
        notice, whose = event.data, f"The webhook of '{department}'"
        facts = {"id": key, "department": department, "handoff": notice.handoff, "status": notice.status}
        body = json.dumps({"text": inert(notice.text), "fleetbus": facts | {"trail": event.trail}}).encode()
        try:
            async with self._http.post(
                self._url(department),
                data=body,
                headers=self._headers(key, body),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
            ) as reply:
                status, retry_after = reply.status, reply.headers.get("Retry-After", "")
        except (aiohttp.ClientError, TimeoutError) as error:
            # The error's own text would hold the URL, which is a secret.
            raise Retry(
                f"{whose} cannot be reached ({type(error).__name__}).", patience_s=PATIENCE_S
            ) from None
        if status in (408, 425, 429) or status >= 500:
            after_s = min(int(retry_after), 3600) if re.fullmatch("[0-9]{1,9}", retry_after) else 0
            raise Retry(f"{whose} answered {status}.", patience_s=PATIENCE_S, after_s=after_s)
        if status >= 300:
            raise Hopeless(f"{whose} answered {status}. Check its URL.")

    def _url(self, name: str) -> str:
        try:
            department = self._charter.current().departments.get(name)
        except FleetError:
            department = None
        if department is None or not department.has_webhook:
            raise Retry(f"The notifier's own charter file has no webhook for '{name}'.", patience_s=600)
        if department.notification_webhook:
            return department.notification_webhook.get_secret_value()
        variable = department.notification_webhook_env
        if not is_web_address(url := self._environment.get(variable or "", "").strip()):
            raise Retry(f"Set {variable} to the URL of the webhook of '{name}'.", patience_s=PATIENCE_S)
        return url

    def _headers(self, key: str, body: bytes) -> dict[str, str]:
        sent = str(int(time.time()))
        signature = hmac.new(self._secret, f"{key}.{sent}.".encode() + body, hashlib.sha256).hexdigest()
        return {
            "Content-Type": "application/json",
            "Idempotency-Key": key,
            "X-Fleetbus-Timestamp": sent,
            "X-Fleetbus-Signature": f"sha256={signature}",
        }
