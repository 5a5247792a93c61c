"""The knowledge tools. They read only the index, so nothing that a model writes is ever used as a path."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pydantic import Field

from schemas.errors import FleetError
from services.tools.kits.knowledge.articles import Articles
from services.tools.kits.knowledge.folder import Folder
from services.tools.kits.knowledge.index import Index
from services.tools.kits.youtrack.scope import projects_for
from services.tools.tool import Arguments, Context, Tool, tool

_RESULTS = 6
_PART_CHARS = 30_000
_BATCH = 32
_QUICK_SCAN_S = 0.005
_IDLE_SHARE = 0.01
"""Of a core, for watching the folder."""
_PATIENCE_S = 3
_RETRY_S = 60

logger = logging.getLogger(__name__)


class Question(Arguments, frozen=True):
    query: str = Field(min_length=1, max_length=1000)


class PageName(Arguments, frozen=True):
    source: str = Field(max_length=1000, description="A file's path or an article's id, as search names it.")
    skip: int = Field(0, ge=0)


class Library:
    def __init__(self, index: Index, folder: Folder | None, articles: Articles | None) -> None:
        self._index, self._folder, self._articles = index, folder, articles
        self._is_read = asyncio.Event()
        self._fetching: asyncio.Task[None] | None = None

    def tools(self) -> list[Tool]:
        return [tool("reads")(self.knowledge_search), tool("reads")(self.knowledge_read)]

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        self._fetch()
        watch = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            for task in filter(None, (watch, self._fetching)):
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task

    async def knowledge_search(self, context: Context, question: Question) -> str:
        """Search the company's own documents: how things are done here, rules, conventions and facts.
        Name the source of whatever you take from them."""
        projects = projects_for(context)
        notes = await self._catch_up(with_articles=bool(projects))
        if 0 < self._index.pending <= _BATCH:
            await self._encode()
        if pending := self._index.pending:
            notes.append(f"{pending:,} passages can so far be found only by their words.")
        found = await asyncio.to_thread(self._index.search, question.query, projects, _RESULTS)
        results = [f"Source: {page.source}\n{text}" for page, text in found] or ["Nothing was found."]
        return "\n\n".join([*results, *(f"Note: {note}" for note in notes)])

    async def knowledge_read(self, context: Context, wanted: PageName) -> str:
        """Read the whole of a page that a search has named."""
        projects = projects_for(context)
        await self._catch_up(with_articles=bool(projects))
        page = self._index.pages.get(wanted.source)
        if page is None or page.project not in ("", *projects):
            raise FleetError("There is no such page. Give a source exactly as knowledge_search names it.")
        end = wanted.skip + _PART_CHARS
        more = f"\n[Cut off. For the rest, call again with skip={end}.]" * (end < len(page.text))
        return f"Source: {page.source}\n{page.text[wanted.skip : end]}{more}"

    async def _catch_up(self, *, with_articles: bool) -> list[str]:
        """Returns what the reader should know to be missing."""
        await self._is_read.wait()
        notes = []
        if self._folder:
            if self._folder.scan_s < _QUICK_SCAN_S:
                await asyncio.to_thread(self._folder.refresh)
            notes += self._folder.problems[:5]
        if self._articles and with_articles and (fetching := self._fetch()):
            await asyncio.wait([fetching], timeout=_PATIENCE_S)
            notes += self._articles.problems
        return notes

    def _fetch(self) -> asyncio.Task[None] | None:
        """It outlasts a search that has stopped waiting for it."""
        if self._articles and (self._fetching is None or self._fetching.done()):
            self._fetching = asyncio.create_task(self._articles.refresh())
        return self._fetching

    async def _watch(self) -> None:
        clock, encode_after = asyncio.get_running_loop().time, 0.0
        while True:
            if self._folder:
                await asyncio.to_thread(self._folder.refresh)
            self._is_read.set()
            next_scan = clock() + max(1, self._folder.scan_s / _IDLE_SHARE if self._folder else 0)
            while self._index.pending and encode_after <= clock() < next_scan:
                if not await self._encode():
                    encode_after = clock() + _RETRY_S
            await asyncio.sleep(next_scan - clock())

    async def _encode(self) -> bool:
        try:
            await asyncio.to_thread(self._index.encode, _BATCH)
        except (FleetError, OSError, sqlite3.Error) as error:
            logger.warning("New knowledge is searched only by its words for now: %s", error)
            return False
        return True
