"""The tools that only read."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from schemas.schedules import local, time_zone
from services.tools.kits.youtrack import reports
from services.tools.kits.youtrack.people import Directory
from services.tools.kits.youtrack.projects import Project, chosen
from services.tools.kits.youtrack.rest import Json, Rest
from services.tools.kits.youtrack.scope import Scope
from services.tools.kits.youtrack.tickets import FIELDS, Ticket, User, day_of, project_in, shown
from services.tools.tool import Arguments, Context, Tool, tool

Short = Annotated[str, Field(max_length=256)]

_DETAILS = (
    "description,created,reporter(login,fullName),"
    "links(direction,linkType(sourceToTarget,targetToSource),issues(idReadable,project(shortName)))"
)
_COMMENTS = 20
_DESCRIPTION_CHARS, _COMMENT_CHARS = 16_000, 1500
_CHOICES = 40


class InProject(Arguments, frozen=True):
    project: Short = Field("", description="Leave it out for all of yours.")


class Search(InProject, frozen=True):
    text: Short = Field("", description="A few plain words that the ticket holds. Not a YouTrack query.")
    status: Literal["open", "resolved", "all"] | None = Field(
        None, description="By default open; with text or a state, all."
    )
    state: Short = ""
    assignee: Short = Field("", description="A name, an @login, 'me' or 'nobody'.")
    fields: dict[Short, Short] = Field(default_factory=dict, description='Such as {"Priority": "Major"}.')
    overdue: bool = False
    stale: bool = False
    changed_in_days: int | None = Field(None, ge=1)
    group_by: Literal["none", "assignee", "state"] = "none"
    skip: int = Field(0, ge=0)


class Named(Arguments, frozen=True):
    ticket_id: Short = Field(description="Such as WEB-42.")


class Someone(Arguments, frozen=True):
    name: Short = Field("", description="Leave it out for everyone.")


class Reading:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    def tools(self) -> list[Tool]:
        reads = tool("reads")
        return [
            reads(self.youtrack_status),
            reads(self.youtrack_search),
            reads(self.youtrack_read),
            reads(self.youtrack_people),
            reads(self.youtrack_projects),
        ]

    async def youtrack_status(self, context: Context, asked: InProject) -> str:
        """Where a project stands: exact counts by state and person, and what is overdue, stale,
        unassigned or on one overloaded person."""
        scope = Scope(self._rest, context)
        keys = await scope.narrowed(asked.project)
        tickets, now = await scope.tickets(keys, "all"), _now(context)
        return "\n\n".join(reports.status(key, [t for t in tickets if t.project == key], now) for key in keys)

    async def youtrack_search(self, context: Context, search: Search) -> str:
        """Find tickets, or list all open ones, grouped by person or state if you like. The counts are
        exact. Keep each ticket's link when you pass it on."""
        scope, now = Scope(self._rest, context), _now(context)
        keys = await scope.narrowed(search.project)
        status = search.status or ("all" if search.text or search.state else "open")
        tickets = await scope.tickets(keys, status, search.text)
        if search.state or search.assignee or search.fields:
            tickets = _with_values(context, search, await scope.projects(keys), tickets)
        tickets = [
            each
            for each in tickets
            if (not search.overdue or reports.is_overdue(each, now.date()))
            and (not search.stale or reports.idle_days(each, now) >= reports.STALE_DAYS)
            and (not search.changed_in_days or reports.idle_days(each, now) < search.changed_in_days)
        ]
        if not tickets:
            return (
                f"No ticket matches in {', '.join(keys)}.{' Try fewer or other words.' * bool(search.text)}"
            )
        return reports.listing(tickets, reports.GROUPINGS[search.group_by], search.skip)

    async def youtrack_read(self, context: Context, named: Named) -> str:
        """Read one ticket: its fields, description, links and latest comments."""
        scope = Scope(self._rest, context)
        issue = await scope.issue(named.ticket_id, f"{FIELDS},{_DETAILS}")
        comments = await self._rest.all(
            f"issues/{issue['id']}/comments", "text,created,deleted,author(login,fullName)"
        )
        comments = sorted(
            (each for each in comments if not each["deleted"]), key=lambda each: each["created"]
        )
        left = len(comments) - _COMMENTS
        return "\n".join(
            [
                card(Ticket.of(issue, scope.settings)),
                f"Opened {day_of(issue['created'])} by {_who(issue['reporter'])}, "
                f"last changed {day_of(issue['updated'])}.",
                *_links(scope, issue["links"]),
                f"Description: {_cut(issue['description'] or 'none', _DESCRIPTION_CHARS)}",
                f"Comments: {len(comments)}" + (f", of which the oldest {left} are left out" * (left > 0)),
                *map(_comment, comments[-_COMMENTS:]),
            ]
        )

    async def youtrack_people(self, context: Context, someone: Someone) -> str:
        """Find people who work in your projects, with their logins."""
        scope = Scope(self._rest, context)
        users = [user for project in await scope.projects(scope.keys) for user in project.users]
        return "\n".join(map(str, Directory(context, users).matching(someone.name))) or "Nobody matches."

    async def youtrack_projects(self, context: Context, asked: InProject) -> str:
        """List your projects, with their fields, the values that those take, and their defaults."""
        scope, lines = Scope(self._rest, context), []
        for project in await scope.projects(await scope.narrowed(asked.project)):
            lines.append(f"{project.key}: {project.name}{' (the default)' * (project.key == scope.keys[0])}")
            defaults = scope.settings.defaults.get(project.key, {})
            for field in project.fields:
                choices = ", ".join(field.choices[:_CHOICES]) + ", and more" * (len(field.choices) > _CHOICES)
                default = ", ".join(defaults.get(field.name.lower(), ()))
                lines.append(
                    f"- {field.name}: {choices or field.kind}{f' (default: {default})' * bool(default)}"
                )
        return "\n".join(lines)


def card(ticket: Ticket) -> str:
    values = [f"{field['name']}: {', '.join(texts)}" for field in ticket.fields if (texts := shown(field))]
    return "\n".join(
        [f"{ticket.link} {ticket.summary} ({'open' if ticket.is_open else 'resolved'})", *values]
    )


def _with_values(
    context: Context, search: Search, projects: list[Project], tickets: list[Ticket]
) -> list[Ticket]:
    """An unknown name or value is an error, since "no tickets" would be believed."""
    fields = [field for project in projects for field in project.fields]
    if search.state:
        states = [choice for field in fields if field.kind == "state" for choice in field.choices]
        state = chosen(search.state, [*states, *(each.state for each in tickets)], "state").lower()
        tickets = [each for each in tickets if each.state.lower() == state]
    if search.assignee.lower() in ("nobody", "unassigned"):
        tickets = [each for each in tickets if not each.assignees]
    elif search.assignee:
        users = [user for project in projects for user in project.users]
        user = Directory(context, [*users, *(u for t in tickets for u in t.assignees or ())]).one(
            search.assignee
        )
        tickets = [each for each in tickets if user in (each.assignees or ())]
    for written, value in search.fields.items():
        name = chosen(written, (field.name for field in fields), "field")
        if choices := [choice for field in fields if field.name == name for choice in field.choices]:
            value = chosen(value, choices, name)
        elif users := [user for field in fields if field.name == name for user in field.users]:
            value = str(Directory(context, users).one(value))
        tickets = [each for each in tickets if _holds(each, name, value)]
    return tickets


def _holds(ticket: Ticket, name: str, value: str) -> bool:
    return any(value.lower() in map(str.lower, shown(each)) for each in ticket.fields if each["name"] == name)


def _links(scope: Scope, links: list[Json]) -> list[str]:
    lines = []
    for link in links:
        names = [each["idReadable"] for each in link["issues"] if project_in(each) in scope.keys]
        relation = link["linkType"]["targetToSource" if link["direction"] == "INWARD" else "sourceToTarget"]
        lines += [f"{relation}: [{name}]({scope.settings.link(name)})" for name in names]
        if hidden := len(link["issues"]) - len(names):
            lines.append(f"{relation}: {hidden} outside your projects")
    return lines


def _comment(comment: Json) -> str:
    text = _cut(comment["text"] or "", _COMMENT_CHARS)
    return f"- {day_of(comment['created'])}, {_who(comment['author'])}: {text}"


def _who(user: Json | None) -> str:
    return str(User.of(user)) if user else "someone unknown"


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} [Cut off: {len(text) - most:,} more characters.]"


def _now(context: Context) -> datetime:
    return local(context.event.time, time_zone(context.charter.timezone))
