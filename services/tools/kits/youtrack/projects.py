"""A project and its fields, and how a value is written to each kind of field."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from schemas.errors import FleetError, suggestion
from services.tools.kits.youtrack.people import Directory
from services.tools.kits.youtrack.rest import DEFAULT_PAGE, Json, Rest
from services.tools.kits.youtrack.tickets import User

_SCHEMA = (
    "field(name,localizedName,fieldType(id)),bundle(id,values(name,archived),aggregatedUsers(login,fullName))"
)
_SINGLE_OR_MULTI = {
    "enum": "Enum",
    "user": "User",
    "version": "Version",
    "build": "Build",
    "ownedField": "Owned",
    "group": "Group",
}
_ALWAYS_SINGLE = {"state": "State", "date": "Date", "period": "Period", "text": "Text"}


@dataclass(frozen=True)
class Field:
    name: str
    local_name: str
    kind: str
    is_multi: bool
    choices: list[str]
    users: list[User]

    @property
    def type(self) -> str:
        if self.kind in _SINGLE_OR_MULTI:
            return f"{'Multi' if self.is_multi else 'Single'}{_SINGLE_OR_MULTI[self.kind]}IssueCustomField"
        return f"{_ALWAYS_SINGLE.get(self.kind, 'Simple')}IssueCustomField"

    def written(self, texts: Sequence[str], people: Directory) -> Json:
        values = [self._value(text, people) for text in texts if text]
        if len(values) > 1 and not self.is_multi:
            raise FleetError(f"{self.name} takes one value.")
        value = values if self.is_multi else next(iter(values), None)
        return {"name": self.name, "$type": self.type, "value": value}

    def _value(self, text: str, people: Directory) -> Any:
        if self.kind == "user":
            user = people.one(text)
            if self.users and user not in self.users:
                raise FleetError(f"{user} cannot be {self.name} in this project: they are not on its team.")
            return {"login": user.login}
        if self.kind == "state" or self.kind in _SINGLE_OR_MULTI:
            return {"name": chosen(text, self.choices, self.name) if self.choices else text}
        try:
            return _scalar(self.kind, text)
        except ValueError:
            example = ", such as 2027-03-01" if self.kind.startswith("date") else ""
            raise FleetError(f"'{text[:80]}' is no valid {self.kind} for {self.name}{example}.") from None


@dataclass(frozen=True)
class Project:
    id: str
    key: str
    name: str
    fields: list[Field]

    @property
    def users(self) -> list[User]:
        return [user for field in self.fields for user in field.users]

    def field(self, *names: str) -> Field:
        """The first of these names that it has. `State` is also whatever the project calls its state."""
        wanted = [name.lower() for name in names]
        found = [each for each in self.fields if {each.name.lower(), each.local_name.lower()} & {*wanted}]
        found += [each for each in self.fields if each.kind == "state" and wanted == ["state"]]
        if found:
            return found[0]
        if not self.fields:
            raise FleetError(f"The fleet's YouTrack account may not read the fields of {self.key}.")
        advice = suggestion(names[0], (each.name for each in self.fields))
        raise FleetError(f"{self.key} has no field '{names[0][:80]}'. {advice}")


def chosen(text: str, choices: Iterable[str], what: str) -> str:
    spellings = {choice.lower(): choice for choice in choices}
    if text.lower() not in spellings:
        raise FleetError(f"There is no {what} '{text[:80]}'. {suggestion(text, spellings.values())}")
    return spellings[text.lower()]


async def described(rest: Rest, project: Json) -> Project:
    rows = await rest.all(f"admin/projects/{project['id']}/customFields", _SCHEMA)
    fields = [await _field(rest, row["field"], row.get("bundle") or {}) for row in rows]
    return Project(project["id"], project["shortName"].upper(), project["name"], fields)


async def _field(rest: Rest, field: Json, bundle: Json) -> Field:
    kind, _, count = field["fieldType"]["id"].partition("[")
    values, users = bundle.get("values", []), bundle.get("aggregatedUsers", [])
    whole = f"admin/customFieldSettings/bundles/{kind}/{bundle.get('id')}"
    if len(values) >= DEFAULT_PAGE:
        # Only these two are known to page. YouTrack itself checks the others.
        values = await rest.all(f"{whole}/values", "name,archived") if kind in ("enum", "state") else []
    if len(users) >= DEFAULT_PAGE:
        users = await rest.all(f"{whole}/aggregatedUsers", "login,fullName")
    choices = [each["name"] for each in values if each.get("name") and not each.get("archived")]
    local_name = field.get("localizedName") or field["name"]
    return Field(field["name"], local_name, kind, count == "*]", choices, [*map(User.of, users)])


def _scalar(kind: str, text: str) -> Any:
    match kind:
        case "date":
            return round(datetime.combine(date.fromisoformat(text), time(12), UTC).timestamp() * 1000)
        case "date and time":
            moment = datetime.fromisoformat(text)
            return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
        case "integer":
            return int(text)
        case "float":
            if not math.isfinite(number := float(text)):
                raise ValueError
            return number
        case "period":
            return {"presentation": text}
        case "text":
            return {"text": text}
        case _:
            return text
