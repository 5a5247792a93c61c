"""Reads a profile's files. They are looked at on every turn, so an edit needs no restart."""

import logging
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from schemas import limits, text_file
from schemas.errors import FleetError
from schemas.located_yaml import Document, Mistake

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_DESCRIPTION_CHARS = 300

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    text: str
    """The whole file."""


class ProfileFolder:
    def __init__(self, charter_file: Path, profile: str) -> None:
        self.path = charter_file.parent / "profiles" / profile

    def soul(self) -> str:
        file = _child(self.path, "soul.md")
        return _text(file, _saved(file)) if file else ""

    def skills(self) -> dict[str, Skill]:
        """One that cannot be read is left out, with a line in the log."""
        folder = _child(self.path, "skills")
        places = sorted(folder.iterdir()) if folder and folder.is_dir() else []
        files = [
            file for place in places if not place.name.startswith(".") and (file := _child(place, "skill.md"))
        ]
        return {skill.name: skill for file in files if (skill := _skill(file, _saved(file)))}

    def files(self) -> dict[str, str]:
        """All that an agent reads here, by path."""
        skills = {skill_path(skill.name): skill.text for skill in self.skills().values()}
        return {"SOUL.md": self.soul()} | skills


def skill_path(name: str) -> str:
    return f"skills/{name}/SKILL.md"


def _child(folder: Path, name: str) -> Path | None:
    """In any letter case, since the file may come from a system that ignores it."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return next((entry for entry in entries if entry.name.lower() == name and entry.exists()), None)


def _saved(file: Path) -> tuple[int, int]:
    stat = file.stat()
    return stat.st_mtime_ns, stat.st_size


@lru_cache(maxsize=1024)
def _text(file: Path, saved: tuple[int, int]) -> str:
    return read_text(file, limits.PROFILE_FILE_BYTES)


def read_text(file: Path, most_bytes: int) -> str:
    return text_file.read_text(file, most_bytes).strip()


@lru_cache(maxsize=1024)
def _skill(file: Path, saved: tuple[int, int]) -> Skill | None:
    try:
        text = _text(file, saved)
    except FleetError as error:
        logger.warning("A skill is left out: %s", error)
        return None
    if not text:
        logger.warning("A skill is left out: %s is empty.", file)
        return None
    front = _FRONT_MATTER.match(text)
    body = text[front.end() :].strip() if front else text
    description = (_description(front[1]) if front else "") or body.partition("\n")[0].lstrip("# ")
    return Skill(file.parent.name.lower(), " ".join(description.split())[:_DESCRIPTION_CHARS], body, text)


def _description(front_matter: str) -> str:
    try:
        fields = Document(front_matter.encode()).data
    except Mistake:
        # Such as `description: Use when: …`, which is no YAML and still says what it means.
        written = re.search(r"(?im)^description:(.*)", front_matter)
        return written[1].strip(" >|-") if written else ""
    return str(fields.get("description") or "") if isinstance(fields, dict) else ""
