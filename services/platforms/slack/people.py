"""Who is who on Slack, whose messages carry only ids."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace

from services.platforms.errors import PlatformError, Refused
from services.platforms.model import Message, Person
from services.platforms.slack.parsing import person_of
from services.platforms.slack.web import Web

_ID = "[UW][A-Z0-9]{2,}"
_MENTION = re.compile(rf"@({_ID})\b")
_NAMING_S = 1


class People:
    def __init__(self, web: Web) -> None:
        self._web = web
        self._names: dict[str, str] = {}

    async def find(self, name: str) -> Person | None:
        wanted = name.strip().removeprefix("@")
        if re.fullmatch(_ID, wanted):
            return await self._one("users.info", user=wanted)
        if "@" in wanted:
            return await self._one("users.lookupByEmail", email=wanted)
        async for page in self._web.pages("users.list", limit=999):
            for user in page["members"]:
                if user["name"] == wanted.lower() and not user.get("deleted"):
                    return person_of(user)
        return None

    async def named(self, message: Message) -> Message:
        """With names in place of ids, as far as Slack gives them quickly."""
        unknown = {message.author, *_MENTION.findall(message.text)} - self._names.keys()
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(_NAMING_S):
                for user in unknown:
                    if re.fullmatch(_ID, user) and (person := await self.find(user)):
                        self._names[user] = person.name
        text = _MENTION.sub(lambda mention: f"@{self._names.get(mention[1], mention[1])}", message.text)
        return replace(message, text=text, author_name=self._names.get(message.author, message.author))

    async def _one(self, method: str, **query: str) -> Person | None:
        try:
            return person_of((await self._web.get(method, **query))["user"])
        except Refused as error:
            if error.code not in ("user_not_found", "users_not_found"):
                raise
            return None
