"""A ticket, as the tools see it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from schemas.toolkits import YouTrack
from services.tools.kits.youtrack.rest import Json

VALUE = "value(name,login,fullName,presentation,text)"
FIELDS = f"idReadable,summary,updated,resolved,project(shortName),customFields(name,{VALUE})"


@dataclass(frozen=True, slots=True)
class User:
    login: str
    name: str

    @classmethod
    def of(cls, user: Json) -> "User":
        return cls(user["login"], user.get("fullName") or user["login"])

    def __str__(self) -> str:
        return f"{self.name} (@{self.login})" if self.login else self.name


@dataclass(frozen=True, slots=True)
class Ticket:
    id: str
    link: str
    project: str
    summary: str
    is_open: bool
    updated: int
    state: str
    assignees: tuple[User, ...] | None
    """None where the project has no such field."""
    due: date | None
    fields: list[Json]

    @classmethod
    def of(cls, issue: Json, settings: YouTrack) -> "Ticket":
        fields, name = issue["customFields"], issue["idReadable"]
        state = next((each["value"] for each in fields if each["$type"].startswith("State")), None)
        assignee, due = named(fields, *settings.assignee_field), named(fields, *settings.due_field)
        is_open = issue["resolved"] is None
        return cls(
            id=name,
            link=f"[{name}]({settings.link(name)})",
            project=project_in(issue),
            summary=" ".join((issue["summary"] or "").split()),
            is_open=is_open,
            updated=issue["updated"],
            state=state["name"] if state else "Unresolved" if is_open else "Resolved",
            assignees=tuple(map(User.of, listed(assignee["value"]))) if assignee else None,
            due=day_of(due["value"]) if due and due["value"] else None,
            fields=fields,
        )


def project_in(entity: Json) -> str:
    return str(entity["project"]["shortName"]).upper()


def named(fields: list[Json], *names: str) -> Json | None:
    return next((field for field in fields if field["name"].lower() in names), None)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def day_of(milliseconds: int) -> date:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).date()


def shown(field: Json) -> list[str]:
    """A field's values in words."""
    values = listed(field["value"])
    if field["$type"] == "DateIssueCustomField":
        return [str(day_of(each)) for each in values]
    if field["$type"].endswith("UserIssueCustomField"):
        return [str(User.of(each)) for each in values]
    return [plain(each) for each in values]


def plain(value: Any) -> str:
    """What tells one value from another, whether it was read or is to be written."""
    if isinstance(value, dict):
        return next((value[key] for key in ("login", "name", "presentation", "text") if value.get(key)), "")
    return str(value)
