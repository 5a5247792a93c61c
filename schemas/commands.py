"""Chat commands. They start with `/`, or with `!` since chat clients keep `/` for themselves."""

import re
from dataclasses import dataclass
from typing import get_args

from schemas.events.handoffs import VERBS
from schemas.events.turns import AgentCommand

HELP = """Say what you need, and it goes to the department that owns it. Commands start with / or !:
/stop ends what is under way here, and /status says what that is
/new opens another chat, /chats lists them, and /resume NUMBER goes back to one
/reset sums up the chat so far, and /retry tries a failed turn again
/memory shows what the agent remembers, and /memory forget ID removes an entry
/approve or /deny answers an agent's request, by its name
/approve, /reject, /claim, /complete, /close, /cancel, /reopen, /comment H-42 [note]
/reassign H-42 DEPARTMENT [note]
/handoffs lists your open handoffs, and /trail H-42 gives the story of one
/owner TEXT says who owns a request, and /dashboard sends you a link that signs you in
@name asks another agent"""

AGENT_COMMANDS: tuple[AgentCommand, ...] = get_args(AgentCommand)

NAMES = {*VERBS, *AGENT_COMMANDS, "deny", "help", "memory", "handoffs", "trail", "owner", "dashboard"}
_ALSO = {"list": "chats"}
_COMMAND = re.compile(r"[/!]([a-z]+)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_SLASH_OR_CODE = re.compile(rf"(?s:```.*?```)|(?<!\S)/(?=(?:{'|'.join(sorted(NAMES))})(?![\w/]))")


@dataclass(frozen=True)
class Command:
    name: str
    rest: str


def parse_command(text: str) -> Command | None:
    """Only known words count, so `/etc/hosts is wrong` and `!urgent` are requests."""
    if not (match := _COMMAND.fullmatch(text.strip())):
        return None
    name = _ALSO.get(match[1].lower(), match[1].lower())
    return Command(name, match[2] or "") if name in NAMES else None


def as_typed_in_chat(text: str) -> str:
    """The fleet's own words, with `!stop` for `/stop`. Code is left as it is."""
    return _SLASH_OR_CODE.sub(lambda match: "!" if match[0] == "/" else match[0], text)
