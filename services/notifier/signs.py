"""Reactions, typing and the room's topic. They are courtesies, so one that fails is let go."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from redis.exceptions import RedisError

from bus.core import Bus
from schemas.envelope import Event
from schemas.events.chat import MessageHeard, Place
from schemas.events.groups import DiscussionEnded
from schemas.events.messages import MessageReceived, MessageRouted
from schemas.events.turns import TurnEnded, TurnStarted, conversation_in
from services.platforms.accounts import Accounts
from services.platforms.errors import PlatformError
from services.platforms.model import Emoji
from services.views.charters import current_charter
from services.views.dialogues import DIALOGUES

_TYPING_S = 10
# Too short to notice, and long enough for a request to reach its model before any sign takes a turn.
_HEAD_START_S = 0.05

_log = logging.getLogger(__name__)


class Signs:
    def __init__(self, bus: Bus, accounts: Accounts) -> None:
        self._bus, self._accounts = bus, accounts
        self._typing: dict[str, asyncio.Task[None]] = {}

    async def aclose(self) -> None:
        for task in (tasks := list(self._typing.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def show(self, event: Event[Any]) -> None:
        try:
            await self._show(event)
        except PlatformError as error:
            _log.info("A reaction or a topic was left out: %s", error)

    async def _show(self, event: Event[Any]) -> None:
        match data := event.data:
            case MessageHeard():
                await self._react(data.message, "eyes")
            case MessageReceived() if not event.cause:
                await asyncio.sleep(_HEAD_START_S)
                await self._react(data, "eyes")
            case MessageRouted():
                await self._settle(data.messages, "white_check_mark")
            case TurnStarted():
                self._stop_typing(data.dialogue)
                self._typing[data.dialogue] = asyncio.create_task(self._type(data.dialogue, data.turn))
                await self._sync_topic(data)
            case TurnEnded():
                self._stop_typing(data.dialogue)
                has_failed = data.ending in ("failed", "limit", "stopped")
                await self._settle(await self._inputs(data.order), "x" if has_failed else "white_check_mark")
            case DiscussionEnded():
                await self._settle(await self._inputs(data.order), "white_check_mark")

    async def _inputs(self, order: str) -> list[str]:
        requests = await self._bus.log.get([order])
        return [each for request in requests for each in getattr(request.data, "inputs", ())]

    async def _settle(self, inputs: Iterable[str], emoji: Emoji) -> None:
        for event in await self._bus.log.get(inputs):
            if isinstance(event.data, MessageReceived):
                await self._react(event.data, emoji)
                await self._react(event.data, "eyes", on=False)

    async def _react(self, message: MessageReceived, emoji: Emoji, *, on: bool = True) -> None:
        if message.posted and not message.posted.is_command:
            place = Place.of(message.conversation)
            await self._accounts[place.account].react(place.room, message.posted.id, emoji, on=on)

    async def _type(self, name: str, turn: int) -> None:
        """It looks at the view each time, since the turn's end may go to another replica."""
        place = Place.of(conversation_in(name))
        with suppress(PlatformError, RedisError):
            platform = self._accounts[place.account]
            try:
                while (dialogue := await self._bus.get(DIALOGUES, name)) and dialogue.turn:
                    if dialogue.turn.number != turn:
                        break
                    platform.typing(place.room, thread=place.thread, on=not dialogue.turn.approvals)
                    try:
                        await asyncio.sleep(_TYPING_S)
                    except asyncio.CancelledError:
                        platform.typing(place.room, thread=place.thread, on=False)
                        raise
            finally:
                if self._typing.get(name) is asyncio.current_task():
                    del self._typing[name]

    def _stop_typing(self, dialogue: str) -> None:
        if task := self._typing.pop(dialogue, None):
            task.cancel()

    async def _sync_topic(self, started: TurnStarted) -> None:
        place = Place.of(conversation_in(started.dialogue))
        account = (await self._bus.read(current_charter)).platforms.accounts.get(place.account)
        if account and account.topic_sync and started.order.request.occasion == "message":
            dialogue = await self._bus.get(DIALOGUES, started.dialogue)
            if dialogue and dialogue.chat.title:
                await self._accounts[place.account].set_topic(place.room, dialogue.chat.title)
