"""What is under way in a conversation, folded from its updates."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from schemas.envelope import position
from services.desk.watching import Update


@dataclass
class Activity:
    newest: str = "0-0"
    """The id of the person's newest message."""
    is_unheard: bool = False
    """Nothing has come of that message yet."""
    turns: dict[str, str | None] = field(default_factory=dict)
    """Each open turn's agent, once it has started."""
    tools: dict[str, str] = field(default_factory=dict)
    approvals: set[str] = field(default_factory=set)
    draft: str = ""
    _draft_id: str = ""
    _stale_before: str = "0-0"

    @property
    def is_busy(self) -> bool:
        return self.is_unheard or bool(self.turns)

    @property
    def agent(self) -> str | None:
        return next(filter(None, reversed(self.turns.values())), None)

    def is_done_with(self, message: str) -> bool:
        """Whether it is the person's move again."""
        is_heard = position(self.newest) >= position(message) and not self.is_unheard
        return is_heard and (bool(self.approvals) or not self.turns)

    def join(self, order: str, agent: str, approvals: Iterable[str]) -> None:
        self.turns[order] = agent
        self.approvals.update(approvals)

    def note(self, update: Update) -> None:
        match update:
            case {"kind": "draft"}:
                self._write(update)
            case {"kind": "message", "role": "person"}:
                self.newest, self.is_unheard = update["id"], True
            case {"kind": "message", "role": "agent"}:
                self._drop_draft(update)
            case {"kind": "message"}:
                self.is_unheard = False
                self.approvals.update(filter(None, [update["approval"]]))
            case {"kind": "approval"}:
                self.approvals.discard(update["approval"])
            case {"kind": "turn", "state": "requested", "cause": self.newest}:
                self.turns[update["order"]], self.is_unheard = None, False
            case {"kind": "turn", "state": "started"}:
                self.turns[update["order"]], self.is_unheard = update["agent"], False
            case {"kind": "turn", "state": "ended"}:
                self.turns.pop(update["order"], None)
                self.tools.clear()
                self._drop_draft(update)
            case {"kind": "tool", "state": "started"}:
                self.tools[update["call"]] = update["tool"]
                self._drop_draft(update)
            case {"kind": "tool"}:
                self.tools.pop(update["call"], None)

    def _write(self, piece: Update) -> None:
        # Pieces do not travel with the log, so one may come after the reply that it belongs to.
        if position(piece["draft"]) < position(self._stale_before):
            return
        if piece["draft"] != self._draft_id:
            self._draft_id, self.draft = piece["draft"], ""
        if piece["at"] <= len(self.draft):
            self.draft = self.draft[: piece["at"]] + piece["text"]

    def _drop_draft(self, update: Update) -> None:
        self.draft, self._stale_before = "", update["id"]
