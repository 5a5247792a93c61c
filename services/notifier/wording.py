"""How something that was said reads in a chat."""

from schemas.charter import Charter
from schemas.commands import as_typed_in_chat
from schemas.envelope import Event
from schemas.events.messages import NoticePosted, Said
from services.platforms.model import Button

_CONTEXT_CHARS = 1500
_VERBS = {"blocked": ("approve", "reject"), "ready": ("claim",)}


def text(charter: Charter, account: str, event: Event[Said]) -> str:
    said = event.data
    if said.role == "fleet":
        return as_typed_in_chat(said.text)
    entry, name = charter.platforms.accounts.get(account), charter.name_of(event.actor)
    is_its_own = entry is not None and event.actor == f"agent:{charter.speaker(entry)}"
    is_obvious = is_its_own or len(charter.agents) == 1 or said.text.startswith(f"{name} answers: ")
    return said.text if is_obvious else f"**{name}**\n\n{said.text}"


def buttons(notice: NoticePosted, *, is_for_owner: bool) -> list[Button]:
    if notice.approval:
        return [Button(verb.title(), f"!{verb} {notice.approval}") for verb in ("approve", "deny")]
    verbs = _VERBS.get(notice.status or "", ()) if is_for_owner else ()
    return [Button(verb.title(), f"!{verb} {notice.handoff}") for verb in verbs]


def quoted(context: str) -> str:
    shown = context if len(context) <= _CONTEXT_CHARS else context[:_CONTEXT_CHARS] + "…"
    return "\n" + "".join(f"\n> {line}" for line in shown.splitlines())
