"""A stand-in for the part of YouTrack's REST API that the tools use, faults included.

async with YouTrack() as youtrack:
    youtrack.user("p.novak", "Peter Novak")
    youtrack.project("WEB", "Website")
    youtrack.issue("WEB", "Invoice export", State="In Progress", Assignee="p.novak", due="2027-03-01")
"""

import asyncio
import itertools
import re
import time
from datetime import UTC, datetime

from aiohttp import web

from tests.standins.youtrack_query import Refused, matching, parse_fields, shaped

STATES = {"Open": False, "In Progress": False, "Fixed": True}
STEPS = {"Open": {"start": "In Progress"}, "In Progress": {"fix": "Fixed"}, "Fixed": {"reopen": "Open"}}
FIELDS = {
    "State": ("state[1]", list(STATES)),
    "Assignee": ("user[1]", None),
    "Priority": ("enum[1]", ["Normal", "Major", "Critical"]),
    "Type": ("enum[1]", ["Bug", "Task", "Purchase"]),
    "Due Date": ("date", None),
}
_TYPES = {
    "state[1]": "State",
    "user[1]": "SingleUser",
    "user[*]": "MultiUser",
    "enum[1]": "SingleEnum",
    "enum[*]": "MultiEnum",
    "date": "Date",
    "period": "Period",
    "text": "Text",
}
_DAY_MS = 86_400_000


class YouTrack:
    def __init__(self, token="perm:the-youtrack-token"):
        self.token = token
        self.users, self.projects, self.issues, self.articles = {}, {}, {}, {}
        self.requests = []
        """`(method, path, query)` of each."""
        self.faults = []
        """What befalls the next writes: `drop_before`, `drop_after`, `502_after` or `hang_after`."""
        self.down = False
        self.most_rows = 500
        self.indexes_late = False
        """Text search does not find what was created through the API."""
        self._unindexed, self._ids, self._bundles, self._found = set(), itertools.count(1), {}, {}
        self.user("fleet", "Fleet")

    async def __aenter__(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/youtrack"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def user(self, login, name):
        self.users[login] = self._entity("User", login=login, name=name, fullName=name)

    def project(self, key, name, fields=FIELDS, team=None, state_machine=False):
        """Its team is, by default, every user so far."""
        project = self._entity("Project", shortName=key, name=name, schema={}, machine=state_machine, last=0)
        for field, (kind, choices) in fields.items():
            bundle = self._entity("Bundle") if choices or kind.startswith("user") else None
            if choices:
                bundle["values"] = [
                    self._entity("BundleElement", name=each, archived=False) for each in choices
                ]
            elif bundle:
                bundle["aggregatedUsers"] = [self.users[login] for login in team or self.users]
            if bundle:
                self._bundles[bundle["id"]] = bundle
            about = self._entity(
                "CustomField", name=field, localizedName=None, fieldType={"$type": "FieldType", "id": kind}
            )
            project["schema"][field] = self._entity("ProjectCustomField", field=about, bundle=bundle)
        self.projects[key] = project

    def issue(self, key, summary, description=None, due=None, idle_days=0, **values):
        """Values are names, or logins."""
        fields = [{"name": name, "value": {"name": value, "login": value}} for name, value in values.items()]
        if due:
            fields.append(
                {
                    "name": "Due Date",
                    "value": datetime.fromisoformat(due).replace(tzinfo=UTC).timestamp() * 1000,
                }
            )
        issue = self._create(
            self.projects[key],
            {"summary": summary, "description": description, "customFields": fields},
            is_trusted=True,
        )
        issue["updated"] -= idle_days * _DAY_MS
        return issue

    def value(self, ticket, field):
        value = next(each["value"] for each in self.issues[ticket]["customFields"] if each["name"] == field)
        return value.get("login") or value.get("name") or value if isinstance(value, dict) else value

    def move(self, ticket, key):
        """Its old id still finds it."""
        project = self.projects[key]
        project["last"] += 1
        self.issues[ticket].update(project=project, idReadable=f"{key}-{project['last']}")
        self._found.clear()

    def link(self, ticket, *others):
        kind = self._entity("IssueLinkType", sourceToTarget="is required for", targetToSource="depends on")
        issues = [self.issues[each] for each in others]
        self.issues[ticket]["links"].append(
            self._entity("IssueLink", direction="INWARD", linkType=kind, issues=issues)
        )

    def comment(self, ticket, text, deleted=False):
        comment = self._entity(
            "IssueComment", text=text, created=_now(), deleted=deleted, author=self.users["fleet"]
        )
        self.issues[ticket]["comments"].append(comment)
        return comment

    def article(self, name, summary, content):
        """Writes `WEB-A-1`, or writes it again."""
        before = self.articles.get(name) or self._entity("Article", updated=_now())
        project = self.projects[name.partition("-")[0]]
        self.articles[name] = before | {
            "idReadable": name,
            "summary": summary,
            "content": content,
            "project": project,
            "updated": before["updated"] + 1,
        }

    def _entity(self, kind, **attributes):
        return {"$type": kind, "id": f"2-{next(self._ids)}", **attributes}

    async def _handle(self, http):
        self.requests.append((http.method, http.path, dict(http.query)))
        if self.down:
            return web.Response(status=502, text="<html>Bad Gateway</html>", content_type="text/html")
        if not http.path.startswith("/youtrack/api/"):
            return web.Response(text="<html>YouTrack</html>", content_type="text/html")
        body = await http.json() if http.method == "POST" else None
        fault = self.faults.pop(0) if body and self.faults else None
        try:
            if http.headers.get("Authorization") != f"Bearer {self.token}":
                raise Refused(401, "Unauthorized", "Invalid token")
            fields = parse_fields(http.query.get("fields", ""))
            path = http.path.removeprefix("/youtrack/api/").split("/")
            answer = (
                None
                if fault == "drop_before"
                else self._write(path, body)
                if body
                else self._read(path, http.query)
            )
        except Refused as refusal:
            return web.json_response(refusal.body, status=refusal.status)
        if fault == "hang_after":
            await asyncio.Future()
        if fault in ("drop_before", "drop_after"):
            http.transport.close()
        if fault:
            return web.Response(status=502, text="<html>Bad Gateway</html>", content_type="text/html")
        if isinstance(answer, list):
            skip = int(http.query.get("$skip", 0))
            answer = answer[skip : skip + min(int(http.query.get("$top", 42)), self.most_rows)]
        return web.json_response(shaped(answer, fields))

    def _read(self, path, query):
        match path:
            case ["issues"]:
                if (text := query.get("query", "")) not in self._found:
                    self._found[text] = matching(
                        self.issues.values(), text, self.projects.values(), self._unindexed
                    )
                return self._found[text]
            case ["issues", name]:
                return _find(self.issues, name)
            case ["issues", name, "comments"]:
                return _find(self.issues, name)["comments"]
            case ["users", "me"]:
                return self.users["fleet"] | {"guest": False}
            case ["admin", "projects"]:
                return list(self.projects.values())
            case ["admin", "projects", name, "customFields"]:
                return list(_find(self.projects, name)["schema"].values())
            case ["admin", "customFieldSettings", "bundles", "enum" | "state" | "user", name, part]:
                return self._bundles[name][part]
            case ["articles"]:
                return list(self.articles.values())
            case ["articles", name]:
                return _find(self.articles, name)
        raise Refused(404, "Not Found", "HTTP 404 Not Found")

    def _write(self, path, body):
        match path:
            case ["issues"]:
                projects = [
                    each for each in self.projects.values() if each["id"] == body["project"].get("id")
                ]
                if not projects or not body.get("summary"):
                    raise Refused(400, "bad_request", "A project's id and a summary are required")
                issue = self._create(projects[0], body)
                self._unindexed |= {issue["id"]} if self.indexes_late else set()
                return issue
            case ["issues", name]:
                return self._update(_find(self.issues, name), body)
            case ["issues", name, "comments"]:
                return self.comment(_find(self.issues, name)["idReadable"], body["text"])
        raise Refused(404, "Not Found", "HTTP 404 Not Found")

    def _create(self, project, body, is_trusted=False):
        fields = []
        for name, about in project["schema"].items():
            kind = about["field"]["fieldType"]["id"]
            value = about["bundle"]["values"][0] if kind == "state[1]" else [] if "*" in kind else None
            label = (
                "StateMachine" if kind == "state[1]" and project["machine"] else _TYPES.get(kind, "Simple")
            )
            fields.append({"$type": f"{label}IssueCustomField", "name": name, "value": value})
        number = project["last"] + 1
        issue = self._entity(
            "Issue", project=project, numberInProject=number, description=None, customFields=fields
        )
        issue |= {
            "idReadable": f"{project['shortName']}-{number}",
            "created": _now(),
            "reporter": self.users["fleet"],
        }
        self._update(issue, body, is_trusted)
        project["last"], self.issues[issue["idReadable"]] = number, issue
        issue |= {"links": [], "comments": []}
        return issue

    def _update(self, issue, body, is_trusted=False):
        """One bad field refuses the whole of it."""
        fields = {each["name"]: dict(each) for each in issue["customFields"]}
        for given in body.get("customFields", ()):
            field = fields.get(given["name"])
            if field is None or not (is_trusted or given.get("$type") == field["$type"]):
                raise Refused(500, "server_error", f"incompatible-issue-custom-field-name-{given['name']}")
            if "possibleEvents" in field:
                given = {
                    "value": {"name": STEPS[field["value"]["name"]].get(given.get("event", {}).get("id"), "")}
                }
            field["value"] = _stored(issue["project"]["schema"][field["name"]], given["value"])
        issue |= {key: body[key] for key in ("summary", "description") if key in body}
        issue |= {"customFields": list(fields.values()), "updated": _now(), "resolved": None}
        for field in fields.values():
            if field["$type"].startswith("State") and STATES.get(field["value"]["name"]):
                issue["resolved"] = _now()
            if field["$type"].startswith("StateMachine"):
                steps = STEPS[field["value"]["name"]]
                field["possibleEvents"] = [
                    {"$type": "Event", "id": each, "presentation": each} for each in steps
                ]
        self._found.clear()
        return issue


def _stored(about, value):
    if isinstance(value, list):
        return [_stored(about, each) for each in value]
    if value is None or not about["bundle"]:
        if value and about["field"]["fieldType"]["id"] == "date":
            return int(value // _DAY_MS * _DAY_MS + _DAY_MS // 2)
        return {"$type": "FieldValue", **value} if isinstance(value, dict) else value
    key, part = ("name", "values") if "values" in about["bundle"] else ("login", "aggregatedUsers")
    for each in about["bundle"][part]:
        if each[key].lower() == value.get(key, "").lower():
            return each
    raise Refused(400, "bad_request", "An entity with the specified name ({1}) was not found")


def _find(entities, name):
    if re.fullmatch(r"\d+-\d+", name):
        entities = {each["id"]: each for each in entities.values()}
    if name not in entities:
        raise Refused(404, "Not Found", f"Entity with id {name} not found")
    return entities[name]


def _now():
    return int(time.time() * 1000)
