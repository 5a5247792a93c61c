"""Text for Slack, where only what stands in angle brackets can ping."""

import re
from collections.abc import Sequence
from functools import partial
from html import escape as escape_html

from services.platforms.markdown import Dialect, rewrite
from services.platforms.model import Button
from services.platforms.sockets import Json

_WEB_ADDRESS = re.compile(r"""(https?://[^\s<>|`]*[^\s<>|`.,;:!?)'"*_~])""")
_LABEL_CHARS = 75

escape = partial(escape_html, quote=False)


def _prose(text: str) -> str:
    """Slack would not find a bare address in a message with buttons."""
    parts = enumerate(_WEB_ADDRESS.split(text))
    return "".join(f"<{escape(part)}>" if index % 2 else escape(part) for index, part in parts)


_DIALECT = Dialect(
    prose=_prose,
    code=escape,
    link=lambda address, label: f"<{escape(address)}|{escape(label)}>",
    bullet="•",
    names_languages=False,
)


def render(markdown: str) -> str:
    return rewrite(markdown, _DIALECT)


def blocks(text: str, buttons: Sequence[Button]) -> list[Json]:
    elements = [
        {
            "type": "button",
            "action_id": f"fleetbus-{index}",
            "text": {"type": "plain_text", "text": button.label[:_LABEL_CHARS]},
            "value": button.command,
        }
        for index, button in enumerate(buttons)
    ]
    return [
        # Without `verbatim`, a plain @here would ping.
        {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}},
        {"type": "actions", "elements": elements},
    ]
