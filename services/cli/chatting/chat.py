"""A person's lasting conversation with an agent, a group or the front desk, and what is under way in it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from schemas.envelope import position
from schemas.events.messages import main_chat
from schemas.events.turns import dialogue_of
from schemas.wiring import conversation_listing
from services.cli.chatting.activity import Activity
from services.desk import messages
from services.desk.caller import Caller
from services.desk.requests import NewMessage
from services.desk.watching import Update, watching
from services.views.dialogues import DIALOGUES

# No department or agent can have this name.
_FRONT_DESK = "front:desk"
_LINES_LOADED = 200


class Chat:
    def __init__(self, caller: Caller, to: str | None, *, live: bool) -> None:
        self.caller, self._live = caller, live
        self.to = caller.charter.recipient(to) if to else None
        self._conversation = main_chat(caller.actor, ",".join(sorted((self.to or _FRONT_DESK).split(","))))
        self.activity = Activity()
        self.earlier: list[Update] = []

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        bus = self.caller.bus
        (last,) = await bus.log.latest(1)
        said = await bus.log.listed(conversation_listing(self._conversation), -_LINES_LOADED)
        self.earlier = [messages.line(event) for event in said if position(event.id) <= position(last.id)]
        for agent in self.caller.charter.agents:
            dialogue = await bus.get(DIALOGUES, dialogue_of(agent, self._conversation))
            if dialogue and dialogue.turn:
                self.activity.join(dialogue.turn.order.id, agent, dialogue.turn.approvals)
        async with watching(self.caller, self._conversation, last.id, drafts=self._live) as self._updates:
            yield

    async def send(self, text: str) -> messages.Receipt:
        place = {"to": self.to, "conversation": self._conversation, "unthreaded": True}
        return await messages.send(self.caller, NewMessage.of({"text": text, "live": self._live, **place}))

    async def news(self) -> list[Update]:
        """All that has come, so that one commit's events are seen together."""
        updates = [await self._updates.get()]
        updates += [self._updates.get_nowait() for _ in range(self._updates.qsize())]
        for update in updates:
            self.activity.note(update)
        return updates

    def name_of(self, agent: str) -> str:
        return self.caller.charter.name_of(f"agent:{agent}")
