"""Makes profiles: a folder and an entry in the charter's file, both or neither."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from schemas import limits
from schemas.charter import Charter, Profile
from schemas.charter_file import CharterError, load_charter
from schemas.errors import FleetError
from services.profiles import catalog
from services.profiles.entry import with_entry
from services.profiles.folder import ProfileFolder
from services.views.access import Viewer

_STARTING_SOUL = "You are a helpful colleague. Be brief and exact, and say so when you do not know.\n"
# Routines would run twice, and two agents would answer to one name.
_NOT_CLONED: dict[str, Any] = {
    "api_key_env": True,
    "fallback": {"api_key_env"},
    "routines": True,
    "name": True,
}


def create(
    viewer: Viewer, file: Path, name: str, settings: Mapping[str, Any], soul: str = ""
) -> dict[str, Any]:
    """`settings` are a profile's keys in the charter. A folder that is there already is kept."""
    entry = {key: value for key, value in settings.items() if value}
    is_written = not soul and ProfileFolder(file, checked_name(name)).path.is_dir()
    return add(viewer, file, name, entry, {} if is_written else {"SOUL.md": soul or _STARTING_SOUL})


def clone(viewer: Viewer, file: Path, source: str, name: str) -> dict[str, Any]:
    """Takes its settings, SOUL.md and skills, and no other file."""
    _check_admin(viewer)
    # The file may be ahead of the published charter.
    viewer = Viewer(viewer.actor, load_charter(file))
    source = catalog.find(viewer, source)
    profile = viewer.charter.profiles.get(source) or Profile()
    entry = profile.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_CLONED)
    return add(viewer, file, name, entry, ProfileFolder(file, source).files())


def add(
    viewer: Viewer, file: Path, name: str, entry: dict[str, Any], files: Mapping[str, str]
) -> dict[str, Any]:
    """`files` are texts, by their paths in the new folder. Returns the profile's description."""
    _check_admin(viewer)
    name = checked_name(name)
    try:
        with _alone_in(file.parent):
            charter = _add(file, name, entry, files)
    except OSError as error:
        sentence = f"The profile cannot be saved in {file.parent}: {error.strerror}."
        raise FleetError(sentence, "unavailable") from None
    return catalog.describe(Viewer(viewer.actor, charter), file, name)


def checked_name(written: str) -> str:
    name = written.strip().lower()
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise FleetError("A profile's name is up to 64 letters, digits, _ and -, with no space.")
    return name


def _check_admin(viewer: Viewer) -> None:
    if not viewer.admin:
        raise FleetError("Only an admin may add a profile.", "forbidden")


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Of two additions at once, the second would save a charter that lacks the first."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _add(file: Path, name: str, entry: dict[str, Any], files: Mapping[str, str]) -> Charter:
    before, folder, target = load_charter(file), ProfileFolder(file, name).path, file.resolve()
    if name in before.profiles:
        raise FleetError(f"The charter has a profile '{name}' already. Choose another name.", "conflict")
    if files and folder.exists():
        raise FleetError(f"{folder} exists already. Move it away, or choose another name.", "conflict")
    with (
        tempfile.TemporaryDirectory(prefix=".profile-", dir=file.parent) as for_folder,
        tempfile.TemporaryDirectory(prefix=".charter-", dir=target.parent) as for_charter,
    ):
        draft = Path(shutil.copy(target, for_charter))
        draft.write_bytes(with_entry(target.read_bytes(), name, entry))
        after = _checked(draft, before, name)
        if files:
            staged = _written(Path(for_folder, name), files)
            folder.parent.mkdir(exist_ok=True)
            staged.rename(folder)
        try:
            draft.replace(target)
        except OSError:
            if files:
                folder.rename(staged)
            raise
    return after


def _checked(draft: Path, before: Charter, name: str) -> Charter:
    try:
        after = load_charter(draft)
    except CharterError as error:
        raise FleetError(f"The profile was not added: {error.mistakes[0][1]}") from None
    others = {key: profile for key, profile in after.profiles.items() if key != name}
    if name not in after.profiles or after.model_copy(update={"profiles": others}) != before:
        raise FleetError("The charter's layout is one that cannot be added to. Write the entry by hand.")
    return after


def _written(folder: Path, files: Mapping[str, str]) -> Path:
    for path, text in files.items():
        content = f"{text.strip()}\n".encode(errors="replace")
        if len(content) > limits.PROFILE_FILE_BYTES or b"\0" in content:
            sentence = f"{path} must be text of at most {limits.PROFILE_FILE_BYTES:,} bytes."
            raise FleetError(sentence, "too_large")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder
