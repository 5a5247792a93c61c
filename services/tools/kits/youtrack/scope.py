"""YouTrack as one profile may see it. Every ticket and project that a tool reads comes through here."""

import asyncio
import re
from collections.abc import Sequence

from schemas.errors import FleetError
from schemas.toolkits import project_of
from services.tools.kits.youtrack.projects import Project, described
from services.tools.kits.youtrack.rest import Json, Rest
from services.tools.kits.youtrack.tickets import FIELDS, Ticket, project_in
from services.tools.tool import Context

_OPERATORS = ("and", "or", "not")


def projects_for(context: Context) -> tuple[str, ...]:
    """A profile that was given neither YouTrack's tools nor a list of its own has none."""
    settings = context.toolkits.youtrack
    if settings is None:
        return ()
    # A profile that was renamed since this worker read its file must not get every project.
    if strays := settings.profiles.keys() - context.charter.profiles.keys():
        raise FleetError(
            f"The charter's 'tools.youtrack.profiles' names '{min(strays)}', which is no profile."
        )
    everything = settings.projects if "youtrack" in context.profile.kits else ()
    return settings.profiles.get(context.profile_name, everything)


async def visible_projects(rest: Rest, keys: Sequence[str]) -> dict[str, Json]:
    rows = await rest.all("admin/projects", "shortName,name")
    return {key: row for row in rows if (key := row["shortName"].upper()) in keys}


class Scope:
    def __init__(self, rest: Rest, context: Context) -> None:
        assert context.toolkits.youtrack
        self._rest, self.settings, self.keys = rest, context.toolkits.youtrack, projects_for(context)
        if not self.keys:
            raise FleetError("You have been given no YouTrack project.", "forbidden")

    async def narrowed(self, name: str) -> Sequence[str]:
        """The project with this short or full name; with no name, all of them."""
        if not name:
            return self.keys
        if name.upper() in self.keys:
            return [name.upper()]
        for key, project in (await visible_projects(self._rest, self.keys)).items():
            if project["name"].lower() == name.lower():
                return [key]
        raise FleetError(f"You have no project '{name[:80]}'. Yours: {', '.join(self.keys)}.", "forbidden")

    async def projects(self, keys: Sequence[str]) -> list[Project]:
        listed = await visible_projects(self._rest, self.keys)
        if missing := [key for key in keys if key not in listed]:
            raise FleetError(f"YouTrack has no project {missing[0]} that the fleet's account may see.")
        return await asyncio.gather(*(described(self._rest, listed[key]) for key in keys))

    async def issue(self, name: str, fields: str) -> Json:
        unknown = FleetError(f"There is no ticket '{name[:80]}' in your projects ({', '.join(self.keys)}).")
        if project_of(name) not in self.keys:
            raise unknown
        try:
            issue: Json = await self._rest.get(f"issues/{name.upper()}", f"id,{fields}")
        except FleetError as error:
            raise unknown if error.reason == "unknown" else error from None
        # An old id still finds a ticket that was moved to another project.
        if project_in(issue) not in self.keys:
            raise unknown
        return issue

    async def tickets(self, keys: Sequence[str], status: str, text: str = "") -> list[Ticket]:
        """The newest first. Only bare words of `text` reach the query, and the rows are checked again."""
        words = [word for word in re.findall(r"\w+", text.lower()) if word not in _OPERATORS]
        if text and not words:
            raise FleetError("The text to search for has no words in it.")
        terms = " ".join([{"open": "#Unresolved", "resolved": "#Resolved"}.get(status, ""), *words])
        queries = [f"project: {{{key}}} {terms} sort by: {{issue id}} desc" for key in keys]
        pages = await asyncio.gather(*(self._rest.all("issues", FIELDS, query=each) for each in queries))
        found = [
            Ticket.of(issue, self.settings)
            for key, issues in zip(keys, pages, strict=True)
            for issue in issues
            if project_in(issue) == key
        ]
        return [each for each in found if status == "all" or each.is_open == (status == "open")]
