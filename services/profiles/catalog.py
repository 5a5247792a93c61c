"""Describes profiles. `file` is the charter's file, beside which their folders are."""

from pathlib import Path
from typing import Any

from schemas.charter import Charter, Profile
from schemas.errors import FleetError, suggestion
from services.profiles.folder import ProfileFolder
from services.views.access import Viewer


def every(viewer: Viewer) -> list[dict[str, Any]]:
    return [_summary(viewer.charter, name) for name in _names(viewer)]


def describe(viewer: Viewer, file: Path, name: str) -> dict[str, Any]:
    """Its instructions and settings are for admins and its members; others get the summary."""
    charter, name = viewer.charter, find(viewer, name)
    if not _answers_for(viewer, name):
        return _summary(charter, name)
    profile, folder = charter.profiles.get(name) or Profile(), ProfileFolder(file, name)
    return _summary(charter, name) | {
        "folder": str(folder.path),
        "soul": folder.soul(),
        "skills": [{"name": each.name, "description": each.description} for each in folder.skills().values()],
        "key_variable": profile.key_variable if profile.model else None,
        "settings": profile.model_dump(mode="json", exclude_defaults=True),
    }


def find(viewer: Viewer, name: str) -> str:
    """The profile's own key, for its name or its department's."""
    known, key = _names(viewer), viewer.charter.profile_of(name.strip().lower())
    if key not in known:
        raise FleetError(f"There is no profile '{name[:64]}'. {suggestion(name, known)}", "unknown")
    return key


def _names(viewer: Viewer) -> list[str]:
    charter = viewer.charter
    names = dict.fromkeys([*charter.staffed_by, *charter.profiles])
    return [
        name
        for name in names
        if _answers_for(viewer, name)
        or (charter.may_use(viewer.person, name) and _status(charter, name) != "disabled")
    ]


def _answers_for(viewer: Viewer, name: str) -> bool:
    return viewer.admin or viewer.charter.is_member(viewer.person, name)


def _status(charter: Charter, name: str) -> str:
    profile = charter.profiles.get(name) or Profile()
    return "disabled" if not profile.enabled else "agent" if profile.model else "no model"


def _summary(charter: Charter, name: str) -> dict[str, Any]:
    profile = charter.profiles.get(name) or Profile()
    return {
        "profile": name,
        **profile.model_dump(include={"name", "emoji", "avatar", "color", "model"}),
        "status": _status(charter, name),
        "departments": list(charter.staffed_by.get(name, ())),
    }
