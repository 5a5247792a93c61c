"""Hermes's SOUL.md, skills and memory."""

import hashlib
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from schemas import limits
from services.cli.hermes.source import Source
from services.profiles.folder import skill_path

_BETWEEN_ENTRIES = re.compile(r"^\s*§\s*$", re.MULTILINE)


def files(source: Source) -> dict[str, str]:
    """The new folder's texts, by path."""
    taken, stock = {"SOUL.md": source.safe(source.text("SOUL.md"), "SOUL.md")}, 0
    manifest = source.text("skills/.bundled_manifest")
    for folder in _skill_folders(source.folder / "skills"):
        place, path = folder.relative_to(source.folder).as_posix(), skill_path(folder.name.lower())
        if manifest and f":{_fingerprint(folder)}" in manifest:
            stock += 1
        elif path in taken:
            source.left.append(f"{place}: another skill has its name.")
        elif (folder / "SKILL.md").stat().st_size >= limits.PROFILE_FILE_BYTES:
            source.left.append(f"{place}: it is larger than {limits.PROFILE_FILE_BYTES:,} bytes.")
        else:
            taken[path] = source.safe(source.text(f"{place}/SKILL.md"), place)
            if any(not each.name.startswith(".") and each.name != "SKILL.md" for each in folder.iterdir()):
                source.left.append(f"The files beside {place}/SKILL.md. Agents here read and run no files.")
    if stock:
        source.left.append(f"Skills that came with Hermes and are unchanged ({stock}). They need its tools.")
    if isinstance(skills := source.config.get("skills"), dict) and skills.get("external_dirs"):
        source.left.append("The skills in skills.external_dirs.")
    return taken


def memories(source: Source, name: str) -> list[str]:
    """An entry that is too long for one memory becomes several."""
    path = f"memories/{name}"
    entries = [
        " ".join(entry.split()) for entry in _BETWEEN_ENTRIES.split(source.safe(source.text(path), path))
    ]
    pieces = list(
        dict.fromkeys(piece for entry in entries for piece in textwrap.wrap(entry, limits.MEMORY_CHARS))
    )
    if len(pieces) > limits.MEMORIES:
        source.left.append(f"The entries of {path} after the first {limits.MEMORIES}.")
    return pieces[: limits.MEMORIES]


def _skill_folders(folder: Path, depth: int = 5) -> Iterator[Path]:
    """They may sit under categories. The depth is bounded, since links can form a loop."""
    for each in sorted(folder.iterdir()) if folder.is_dir() and depth else ():
        if not each.name.startswith("."):
            yield from [each] if (each / "SKILL.md").is_file() else _skill_folders(each, depth - 1)


def _fingerprint(folder: Path) -> str:
    """What Hermes records of each skill that it installs."""
    digest = hashlib.md5(usedforsecurity=False)
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(str(file.relative_to(folder)).encode() + file.read_bytes())
    return digest.hexdigest()
