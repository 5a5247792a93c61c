"""The two small languages of YouTrack's API, `fields` and `query`, for the stand-in."""

import re


class Refused(Exception):
    def __init__(self, status, error, description, **more):
        self.status, self.body = status, {"error": error, "error_description": description, **more}


def parse_fields(text):
    stack = [{}]
    name = None
    for token in re.findall(r"[^,()]+|[()]", text):
        if token == "(":
            stack.append(stack[-1][name])
        elif token == ")":
            stack.pop()
        else:
            stack[-1].setdefault(name := token, {})
        if not stack:
            break
    if len(stack) != 1:
        raise Refused(400, "bad_request", "Query string has invalid syntax")
    return stack[0]


def shaped(value, fields):
    """`$type` always comes, unknown names are dropped, and a bundle's lists stop at 42."""
    if isinstance(value, list):
        return [shaped(each, fields) for each in value]
    if not isinstance(value, dict):
        return value
    asked = {name: inner for name, inner in (fields or {"id": {}}).items() if name in value}
    return {"$type": value["$type"]} | {
        name: shaped(value[name][:42] if name in ("values", "aggregatedUsers") else value[name], inner)
        for name, inner in asked.items()
    }


def matching(issues, query, projects, unindexed):
    """Knows `project:`, `reporter: me`, `#Resolved`, `#Unresolved`, `or`, text and `sort by:`."""
    query, _, order = query.partition("sort by:")
    keys = {"{issue id}": "numberInProject", "created": "created", "updated": "updated"}
    key, _, direction = (order.strip() or "updated desc").rpartition(" ")
    if key not in keys:
        raise _invalid(f"Sort field is expected: {key}")
    sides = [[*_conditions(side, projects, unindexed)] for side in re.split(r"(?i)\bor\b", query)]
    found = [issue for issue in issues if any(all(holds(issue) for holds in side) for side in sides)]
    return sorted(found, key=lambda issue: issue[keys[key]], reverse=direction == "desc")


def _conditions(query, projects, unindexed):
    for attribute, value, word in re.findall(r"(project|reporter): *(\{[^}]*\}|\S+)|(\S+)", query.lower()):
        if attribute == "project":
            name = value.strip("{}")
            keys = [
                each["shortName"]
                for each in projects
                if name in (each["shortName"].lower(), each["name"].lower())
            ]
            if not keys:
                raise _invalid(f'The value "{name}" isn\'t used for the project field.')
            yield lambda issue, keys=keys: issue["project"]["shortName"] in keys
        elif attribute == "reporter":
            yield lambda issue: issue["reporter"]["login"] == "fleet"
        elif word in ("#resolved", "#unresolved"):
            yield lambda issue, word=word: (issue["resolved"] is None) == (word == "#unresolved")
        else:
            yield (
                lambda issue, word=word: (
                    issue["id"] not in unindexed
                    and word in f"{issue['summary']} {issue['description']}".lower()
                )
            )


def _invalid(reason):
    return Refused(400, "invalid_query", "Can't parse search query", error_children=[{"error": reason}])
