"""The tools that change YouTrack. Each checks all that it can first, and then sends one request."""

import re
from collections.abc import Mapping, Sequence

from pydantic import Field

from schemas import limits
from schemas.errors import FleetError
from services.tools.kits.youtrack.people import Directory
from services.tools.kits.youtrack.projects import Project
from services.tools.kits.youtrack.reading import Named, Short, card
from services.tools.kits.youtrack.rest import Json, Rest
from services.tools.kits.youtrack.scope import Scope
from services.tools.kits.youtrack.tickets import FIELDS, VALUE, Ticket, listed, named, plain, project_in
from services.tools.tool import Arguments, Context, Tool, tool

_TO_UPDATE = (
    "idReadable,summary,description,updated,resolved,project(shortName),"
    f"customFields(name,{VALUE},possibleEvents(id,presentation))"
)
_NEWEST = 500
"""How far back a ticket whose creation was cut short is looked for."""


class Values(Arguments, frozen=True):
    assignee: Short = Field("", description="A name as the person said it, an @login, 'me' or 'nobody'.")
    state: Short = ""
    due: Short = Field("", description="Such as 2027-03-01.")
    fields: dict[Short, str | list[Short]] = Field(
        default_factory=dict, description='Any others, such as {"Priority": "Major"}. "" clears one.'
    )
    description: str = Field("", max_length=limits.TEXT_CHARS)


class NewTicket(Values, frozen=True):
    summary: Short = Field(min_length=1)
    project: Short = Field("", description="Leave it out for the default.")


class Change(Values, Named, frozen=True):
    summary: Short = ""


class Comment(Named, frozen=True):
    text: str = Field(min_length=1, max_length=limits.TEXT_CHARS)


class Writing:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    def tools(self) -> list[Tool]:
        return [
            tool("changes", recover=self._find_ticket)(self.youtrack_create),
            tool("changes", recover=self._find_update)(self.youtrack_update),
            tool("changes", recover=self._find_comment)(self.youtrack_comment),
        ]

    async def youtrack_create(self, context: Context, new: NewTicket) -> str:
        """Open a ticket, and give the person its link. If you can search the company's knowledge, first
        look there for which project and fields such a ticket takes. What you leave out gets its default,
        so do not ask for it."""
        scope = Scope(self._rest, context)
        (project,) = await scope.projects((await scope.narrowed(new.project))[:1])
        body = {
            "project": {"id": project.id},
            "summary": " ".join(new.summary.split()),
            "description": _signed(context, new.description),
            "customFields": _written(
                context, scope, project, new, scope.settings.defaults.get(project.key, {})
            ),
        }
        return _told("Created", scope, await self._rest.post("issues", FIELDS, body))

    async def youtrack_update(self, context: Context, change: Change) -> str:
        """Change a ticket. Give only what should change; a description replaces the old one."""
        scope = Scope(self._rest, context)
        issue, body = await self._difference(context, scope, change)
        if not body:
            return _told("Nothing to change in", scope, issue)
        return _told("Updated", scope, await self._rest.post(f"issues/{issue['id']}", FIELDS, body))

    async def youtrack_comment(self, context: Context, comment: Comment) -> str:
        """Add a comment to a ticket."""
        scope = Scope(self._rest, context)
        issue = await scope.issue(comment.ticket_id, FIELDS)
        await self._rest.post(
            f"issues/{issue['id']}/comments", "id", {"text": _signed(context, comment.text)}
        )
        return _told("Commented on", scope, issue)

    async def _find_ticket(self, context: Context, new: NewTicket) -> str | None:
        """The marker is matched here, since YouTrack's text search may lag."""
        scope = Scope(self._rest, context)
        query = f"project: {{{(await scope.narrowed(new.project))[0]}}} reporter: me sort by: created desc"
        issues = await self._rest.get("issues", f"{FIELDS},description", query=query, **{"$top": _NEWEST})
        found = [each for each in issues if _is_marked(context, each["description"])]
        return _told("Created", scope, found[0]) if found else None

    async def _find_update(self, context: Context, change: Change) -> str | None:
        scope = Scope(self._rest, context)
        issue, body = await self._difference(context, scope, change)
        return None if body else _told("Updated", scope, issue)

    async def _find_comment(self, context: Context, comment: Comment) -> str | None:
        scope = Scope(self._rest, context)
        issue = await scope.issue(comment.ticket_id, FIELDS)
        comments = await self._rest.all(f"issues/{issue['id']}/comments", "text")
        is_there = any(_is_marked(context, each["text"]) for each in comments)
        return _told("Commented on", scope, issue) if is_there else None

    async def _difference(self, context: Context, scope: Scope, change: Change) -> tuple[Json, Json]:
        """The ticket, and the part of the change that it does not have yet."""
        issue = await scope.issue(change.ticket_id, _TO_UPDATE)
        (project,) = await scope.projects([project_in(issue)])
        for field in project.fields:
            # A workflow's steps need not be named after states.
            steps = (named(issue["customFields"], field.name.lower()) or {}).get("possibleEvents", ())
            field.choices.extend(
                step["presentation"]
                for step in steps
                if step["presentation"].lower() not in map(str.lower, field.choices)
            )
        texts = {"summary": " ".join(change.summary.split()), "description": change.description}
        body: Json = {key: text for key, text in texts.items() if text and text != issue[key]}
        for wanted in _written(context, scope, project, change, {}):
            present = named(issue["customFields"], wanted["name"].lower()) or {**wanted, "value": None}
            if {*map(plain, listed(present["value"]))} != {*map(plain, listed(wanted["value"]))}:
                body.setdefault("customFields", []).append(_step(present, wanted))
        return issue, body


def _written(
    context: Context, scope: Scope, project: Project, values: Values, defaults: Mapping[str, Sequence[str]]
) -> list[Json]:
    given = [*defaults.items(), *((name, listed(texts)) for name, texts in values.fields.items())]
    roles: list[tuple[tuple[str, ...], str]] = [
        (scope.settings.assignee_field, values.assignee),
        (("State",), values.state),
        (scope.settings.due_field, values.due),
    ]
    chosen = [(project.field(name), texts) for name, texts in given]
    chosen += [
        (project.field(*names), [] if text.lower() == "nobody" else [text]) for names, text in roles if text
    ]
    people, last = Directory(context, project.users), {field.name: (field, texts) for field, texts in chosen}
    return [field.written(texts, people) for field, texts in last.values()]


def _step(present: Json, wanted: Json) -> Json:
    """Only the ticket shows that a workflow runs a field, which then takes an event and no value."""
    if present["$type"] != "StateMachineIssueCustomField":
        return wanted | {"$type": present["$type"]}
    target, events = plain(wanted["value"]), present["possibleEvents"]
    for event in events:
        if target.lower() in (event["id"].lower(), event["presentation"].lower()):
            return {"name": present["name"], "$type": present["$type"], "event": {"id": event["id"]}}
    steps = ", ".join(event["presentation"] for event in events) or "none"
    raise FleetError(
        f"A workflow runs {present['name']}, and has no step '{target}' from here. It has: {steps}."
    )


def _signed(context: Context, text: str) -> str:
    """YouTrack shows only the token's owner as the author."""
    name_of = context.charter.name_of
    behalf = f" for {name_of(context.person)}" if context.person else ""
    return f"{text}\n\nWritten by {name_of(f'agent:{context.agent}')}{behalf}. Ref {context.marker}".strip()


def _is_marked(context: Context, text: str | None) -> bool:
    return re.search(rf"{re.escape(context.marker)}(?!\d)", text or "") is not None


def _told(verb: str, scope: Scope, issue: Json) -> str:
    """As YouTrack has it now: it drops a hidden field silently, and a workflow may change others."""
    if project_in(issue) not in scope.keys:
        return f"{verb} the ticket, which YouTrack then moved out of your projects."
    return f"{verb} {card(Ticket.of(issue, scope.settings))}"
