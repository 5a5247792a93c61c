"""The files that workers read: the charter, its profiles and its knowledge. Never the `.env` beside them."""

from collections.abc import Iterator
from pathlib import Path

from schemas.charter import Charter
from schemas.errors import FleetError
from services.profiles.folder import ProfileFolder

_TEXTS = (".md", ".markdown", ".txt")


def fleet_files(charter_file: Path, charter: Charter, output: Path) -> dict[str, bytes]:
    """By their paths in a container's /fleet."""
    top = charter_file.parent
    folders = [ProfileFolder(charter_file, name).path for name in charter.serving]
    found = [file for folder in folders + _knowledge(top, charter) for file in _within(folder)]
    files = {file.relative_to(top).as_posix(): file for file in found if output not in file.resolve().parents}
    return {name: file.read_bytes() for name, file in (files | {"fleet.yaml": charter_file}).items()}


def _knowledge(top: Path, charter: Charter) -> list[Path]:
    knowledge = charter.tools.knowledge
    if not (knowledge and knowledge.path):
        return []
    path = Path(knowledge.path).expanduser()
    if path.is_absolute() or ".." in path.parts:
        raise FleetError(f"The knowledge in {path} cannot be deployed. Move it under the charter's folder.")
    return [top / path]


def _within(folder: Path) -> Iterator[Path]:
    """Hidden files stay behind, and so does whatever a link leads to outside the folder."""
    real = folder.resolve()
    for file in sorted(folder.rglob("*")):
        if file.suffix.lower() in _TEXTS and file.is_file() and file.resolve().is_relative_to(real):
            parts = file.relative_to(folder).parts + file.resolve().relative_to(real).parts
            if not any(part.startswith(".") for part in parts):
                yield file
