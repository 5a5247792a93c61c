"""Keeps the index in step with the articles of the charter's YouTrack projects."""

import asyncio
import time

from schemas.errors import FleetError
from schemas.toolkits import YouTrack
from services.tools.kits.knowledge.index import Index
from services.tools.kits.knowledge.pages import Page, tidy
from services.tools.kits.youtrack.rest import Json, Rest
from services.tools.kits.youtrack.tickets import project_in

FRESH_S = 60
_FIELDS = "idReadable,updated,project(shortName)"
_WITH_TEXT = f"{_FIELDS},summary,content"
_ONE_BY_ONE = 10


class Articles:
    def __init__(self, rest: Rest, settings: YouTrack, index: Index) -> None:
        self._rest, self._settings, self._index = rest, settings, index
        self._stamps: dict[str, int] = {}
        self._checked: float | None = None
        self._lock = asyncio.Lock()
        self.problems = ["YouTrack's articles are still being read."]

    async def refresh(self) -> None:
        async with self._lock:
            if self._checked is not None and time.monotonic() - self._checked < FRESH_S:
                return
            try:
                await self._follow()
                self._checked, self.problems = time.monotonic(), []
            except FleetError as error:
                self.problems = [f"YouTrack's articles may be missing or out of date. {error}"]

    async def _follow(self) -> None:
        listed = {each["idReadable"]: each for each in self._ours(await self._rest.all("articles", _FIELDS))}
        for name in self._stamps.keys() - listed.keys():
            await asyncio.to_thread(self._index.remove, name)
            del self._stamps[name]
        changed = {name for name, each in listed.items() if self._stamps.get(name) != each["updated"]}
        if len(changed) > _ONE_BY_ONE:
            articles = await self._rest.all("articles", _WITH_TEXT)
        else:
            articles = [
                await self._rest.get(f"articles/{listed[name]['id']}", _WITH_TEXT) for name in changed
            ]
        for article in self._ours(articles):
            if (name := article["idReadable"]) in changed:
                await asyncio.to_thread(self._index.put, self._page(article))
                self._stamps[name] = article["updated"]

    def _ours(self, articles: list[Json]) -> list[Json]:
        return [each for each in articles if project_in(each) in self._settings.projects]

    def _page(self, article: Json) -> Page:
        name, title = article["idReadable"], article["summary"] or "Untitled"
        url = f"{self._settings.url}/projects/{article['project']['shortName']}/articles/{name}"
        return Page(name, title, tidy(article["content"] or title), project_in(article), url)
