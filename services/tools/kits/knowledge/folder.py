"""Keeps the index in step with a folder. No link is followed, and no hidden file or folder is opened."""

import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from schemas.errors import FleetError
from schemas.text_file import as_text
from services.tools.kits.knowledge.index import Index
from services.tools.kits.knowledge.pages import Page, tidy
from services.tools.masking import Mask

PAGE_BYTES = 1024 * 1024
_SUFFIXES = (".md", ".markdown", ".txt")


class Folder:
    def __init__(self, root: Path, index: Index, mask: Mask) -> None:
        self._root, self._index, self._mask = root, index, mask
        self._stamps: dict[str, tuple[int, int, int]] = {}
        self._lock = threading.Lock()
        self._unread: dict[str, str] = {}
        self.problems: list[str] = []
        self.scan_s = 0.0
        """The processor time that it takes to learn that nothing has changed."""

    def refresh(self) -> None:
        with self._lock:
            started = time.thread_time()
            problems: list[str] = []
            stamps = dict(self._files("", problems))
            self.scan_s = time.thread_time() - started
            for name in self._stamps.keys() - stamps.keys():
                self._forget(name)
            for name, stamp in stamps.items():
                if self._stamps.get(name) != stamp:
                    self._load(name)
            self._stamps, self.problems = stamps, [*problems, *self._unread.values()]

    def _files(self, within: str, problems: list[str]) -> Iterator[tuple[str, tuple[int, int, int]]]:
        try:
            with os.scandir(self._root / within) as entries:
                for entry in entries:
                    # A name that is not UTF-8 could not be shown.
                    if entry.name.startswith(".") or re.search("[\ud800-\udfff]", entry.name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        yield from self._files(f"{within}{entry.name}/", problems)
                    elif entry.is_file(follow_symlinks=False) and entry.name.lower().endswith(_SUFFIXES):
                        stat = entry.stat(follow_symlinks=False)
                        yield within + entry.name, (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)
        except OSError as error:
            problems.append(f"The folder {self._root.name}/{within} cannot be read: {error.strerror}.")

    def _load(self, name: str) -> None:
        try:
            text = self._mask(tidy(self._text(name)))
        except FleetError as error:
            self._forget(name)
            self._unread[name] = str(error)
            return
        heading = re.search(r"(?m)^# +(.{1,200})", text)
        title = heading[1] if heading else re.sub("[-_]", " ", Path(name).stem)
        self._unread.pop(name, None)
        self._index.put(Page(name, title, text))

    def _forget(self, name: str) -> None:
        self._unread.pop(name, None)
        self._index.remove(name)

    def _text(self, name: str) -> str:
        try:
            with os.fdopen(os.open(self._root / name, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
                content = file.read(PAGE_BYTES + 1)
            if len(content) > PAGE_BYTES:
                raise FleetError(f"{name} is larger than the {PAGE_BYTES:,} bytes that a page may be.")
            return as_text(content, name)
        except OSError as error:
            raise FleetError(f"{name} cannot be read: {error.strerror}.") from None
