"""Reads a charter from its file, and names the line of each mistake."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import get_args
from urllib.parse import urlsplit

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from schemas import limits, located_yaml
from schemas.charter import KEY_VARIABLES, OPERATOR, Charter, Endpoint
from schemas.errors import FleetError, suggestion
from schemas.located_yaml import Document, Mistake
from schemas.platforms import PLATFORMS
from schemas.schedules import recurring, time_zone
from schemas.sections import Section
from schemas.toolkits import BUILT_IN, spellings

Problem = tuple[located_yaml.Path, str]

_SECRET_KEY = re.compile(r"api_?key|(app_)?token|secret|password|key")
SECRET_VALUE = re.compile(r"\b(sk-[\w-]{20,}|xox[abp]-[\w-]{10,}|xapp-[\w-]{10,}|AIza[\w-]{30,}|ghp_\w{30,})")
_PLAIN_ADDRESS = "must be an http:// or https:// URL with no password or query in it"
_KEEP_SECRETS_OUT = "Put it in .env beside the charter, and name its variable here"


class CharterError(FleetError):
    def __init__(self, file: Path, mistakes: Iterable[tuple[int, str]]) -> None:
        self.mistakes = sorted(set(mistakes))
        super().__init__("\n".join(f"{file}:{line}: {sentence}" for line, sentence in self.mistakes))


def load_charter(file: Path) -> Charter:
    try:
        document = Document(_content(file))
    except Mistake as mistake:
        raise CharterError(file, [(mistake.line, str(mistake))]) from None
    # Other messages quote what they found, so they wait until no secret is left to quote.
    _raise_any(file, document, _secrets(document))
    try:
        charter = Charter.model_validate(_with_written_names(document))
    except ValidationError as error:
        raise _error(file, document, _explain(error.errors())) from None
    _raise_any(file, document, chain(_unknown_names(charter), _bad_values(charter), _bad_platforms(charter)))
    return charter


def _error(file: Path, document: Document, problems: Iterable[Problem]) -> CharterError:
    """Only the first few, since finding advice for thousands would take minutes."""
    first = islice(problems, limits.CHARTER_MISTAKES)
    return CharterError(file, [(document.line(path), sentence) for path, sentence in first])


def _raise_any(file: Path, document: Document, problems: Iterable[Problem]) -> None:
    if (error := _error(file, document, problems)).mistakes:
        raise error


class LocalCharter:
    """A worker's own file: the only place from which it takes a URL or a variable's name."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._saved: int | None = None
        self._last_good: Charter | None = None

    def current(self) -> Charter:
        try:
            saved = self._file.stat().st_mtime_ns if self._file.exists() else None
            if saved != self._saved or self._last_good is None:
                self._saved = saved
                self._last_good = load_charter(self._file)
        except FleetError:
            if self._last_good is None:
                raise
        return self._last_good


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _content(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(limits.CHARTER_BYTES + 1)
    except FileNotFoundError:
        advice = "Write one with `fleetbus init` or `fleetbus example > fleet.yaml`, or set FLEETBUS_FLEET"
        raise FleetError(f"There is no charter at {file}. {advice}.") from None
    except OSError as error:
        raise FleetError(f"The charter {file} cannot be read: {error.strerror}.") from None
    if len(content) > limits.CHARTER_BYTES:
        raise FleetError(f"{file} is larger than the {limits.CHARTER_BYTES:,} bytes that a charter may be.")
    return content


def _secrets(document: Document) -> Iterator[Problem]:
    for path, value in document.scalars.items():
        key = str(path[-1]) if path else ""
        if _SECRET_KEY.fullmatch(key):
            yield path, f"a secret is written in place. {_KEEP_SECRETS_OUT} with '{key}_env'."
        elif SECRET_VALUE.search(value) and key != "notification_webhook":
            yield path, f"this looks like an API key written in place. {_KEEP_SECRETS_OUT}."


def _with_written_names(document: Document) -> object:
    """A department written as `DevOps` is found as `devops`, and still shown as it was written."""
    data = document.data
    departments = data.get("departments") if isinstance(data, dict) else None
    for key, department in departments.items() if isinstance(departments, dict) else ():
        written = document.spelling.get(("departments", key), key)
        if written != key and isinstance(department, dict):
            department.setdefault("name", written)
    return data


def _explain(errors: list[ErrorDetails]) -> Iterator[Problem]:
    # A misspelt key also leaves one missing, and a wrong item leaves its list short: say each once.
    misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    parents = {error["loc"][:-1] for error in errors if error["loc"]}
    return (
        (error["loc"], _sentence(error))
        for error in errors
        if not (error["type"] == "missing" and error["loc"][:-1] in misspelt) and error["loc"] not in parents
    )


def _sentence(error: ErrorDetails) -> str:
    path = error["loc"]
    names = [part for part in path if isinstance(part, str) and part != "[key]"]
    where = f"'{'.'.join(names)}'" if names else "the charter"
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key '{names[-1]}'. {suggestion(names[-1], _section_at(path[:-1]).model_fields)}"
        case "missing" | "too_short":
            return f"{where} is missing or empty. Give it at least one entry."
        case "model_type" | "dict_type":
            return f"{where} must hold 'key: value' lines. Check the indentation."
        case "string_type":
            return f"{where} must be text. Put quotes around text that holds ': '."
        case "value_error":
            return f"{where} {error['ctx']['error']}."
        case _:
            return f"{where} {error['msg'].removeprefix('Input ')}."


def _section_at(path: located_yaml.Path) -> type[Section]:
    """The model that holds the keys at this path."""
    section: type[Section] = Charter
    for part in path:
        if field := section.model_fields.get(str(part)):
            kinds = [field.annotation, *get_args(field.annotation)]
            section = next((k for k in kinds if isinstance(k, type) and issubclass(k, Section)), section)
    return section


def _unknown_names(charter: Charter) -> Iterator[Problem]:
    def check(
        path: located_yaml.Path, names: Iterable[str], kind: str, known: Iterable[str]
    ) -> Iterator[Problem]:
        for index, name in enumerate(names):
            if name not in known:
                yield (*path, index), f"there is no {kind} '{name}'. {suggestion(name, known)}"

    everyone, profiles = "person under 'people' called", set(charter.profiles)
    for name, department in charter.departments.items():
        at = ("departments", name)
        yield from check((*at, "escalates_to"), department.escalates_to, "department", charter.departments)
        yield from check((*at, "members"), department.members, everyone, charter.people)
        profiles |= {name, charter.profile_of(name)}
    for name, profile in charter.profiles.items():
        at = ("profiles", name)
        yield from check((*at, "allow"), profile.allow or (), everyone, charter.people)
        kits = [each.partition(".")[0] for each in profile.tools]
        yield from check((*at, "tools"), kits, "kit under 'tools' called", {*BUILT_IN, *charter.tools.kits})
        # A misspelling here would let a tool run unapproved. The tools worker checks the other kits' names.
        built_in = {
            each for kit, tools in BUILT_IN.items() for tool in tools for each in spellings(kit, tool)
        }
        others = tuple(f"{kit}{mark}" for kit in charter.tools.kits for mark in "._")
        listed = [each for each in profile.approve if not f"{each}.".startswith(others)]
        yield from check((*at, "approve"), listed, "tool or kit", built_in)
        for title, routine in profile.routines.items():
            readers = {*charter.departments, *charter.people}
            yield from check(
                (*at, "routines", title, "to"), filter(None, [routine.to]), "department or person", readers
            )
    for name, group in charter.groups.items():
        yield from check(("groups", name, "members"), group.members, "department or profile", profiles)
    for name in charter.tools.youtrack.profiles if charter.tools.youtrack else ():
        yield from check(("tools", "youtrack", "profiles", name), [name], "profile", profiles)


def _refusal(at: located_yaml.Path, check: Callable[..., object], *values: object) -> Iterator[Problem]:
    try:
        check(*values)
    except FleetError as error:
        yield at, str(error)[0].lower() + str(error)[1:]


def _bad_values(charter: Charter) -> Iterator[Problem]:
    yield from _refusal(("timezone",), time_zone, charter.timezone)
    for name, person in charter.people.items():
        yield from _refusal(("people", name, "timezone"), time_zone, person.timezone or "UTC")
    for name, group in charter.groups.items():
        if len(set(group.members)) not in limits.GROUP_SIZES:
            yield ("groups", name, "members"), "a group has two to six members."
        if name in charter.departments or name in charter.profiles:
            yield ("groups", name), f"'{name}' is a department or a profile too. Rename the group."
    if OPERATOR in charter.people:
        yield ("people", OPERATOR), f"'{OPERATOR}' is the name of whoever runs the fleet. Choose another id."
    for name, department in charter.departments.items():
        at = ("departments", name)
        if name in department.escalates_to:
            yield (*at, "escalates_to"), f"'{name}' escalates to itself. Name another department."
        if url := department.notification_webhook:
            if department.notification_webhook_env:
                yield (
                    (*at, "notification_webhook"),
                    "the webhook is given twice. Keep the URL or its variable.",
                )
            if not is_web_address(url.get_secret_value()):
                yield (*at, "notification_webhook"), "the webhook must be an http:// or https:// URL."
    for name, profile in charter.profiles.items():
        if name in charter.departments and name not in charter.staffed_by:
            other = charter.profile_of(name)
            yield ("profiles", name), f"the department '{name}' uses the profile '{other}'. Rename this one."
        if profile.avatar and not is_web_address(profile.avatar):
            yield ("profiles", name, "avatar"), "'avatar' must be an http:// or https:// URL."
        for title, routine in profile.routines.items():
            at_routine = ("profiles", name, "routines", title, "schedule")
            yield from _refusal(at_routine, recurring, routine.schedule, routine.timezone or "UTC")
        yield from _bad_endpoint(("profiles", name), profile)
        if profile.fallback:
            yield from _bad_endpoint(("profiles", name, "fallback"), profile.fallback)
            if not profile.fallback.model:
                yield ("profiles", name, "fallback"), "the fallback needs a 'model'."


def _bad_endpoint(at: located_yaml.Path, endpoint: Endpoint) -> Iterator[Problem]:
    if base := endpoint.base_url:
        if not _is_plain_address(base):
            yield (*at, "base_url"), f"'base_url' {_PLAIN_ADDRESS}. Give a key with 'api_key_env'."
    elif endpoint.model and not (endpoint.provider in KEY_VARIABLES and endpoint.model_name):
        advice = f"{suggestion(endpoint.provider, KEY_VARIABLES)} For any other server, add 'base_url'."
        yield (*at, "model"), f"'model' must be PROVIDER:NAME, with a known provider. {advice}"


def _bad_platforms(charter: Charter) -> Iterator[Problem]:
    platforms, speakers = charter.platforms, {*charter.departments, *charter.profiles, *charter.staffed_by}
    for platform, keys in PLATFORMS.items():
        accounts = platforms.on(platform)
        for index, account in enumerate(accounts):
            at: located_yaml.Path = ("platforms", platform, *[index] * (len(accounts) > 1))
            earlier = accounts[:index]
            if account.profile and account.profile not in speakers:
                advice = suggestion(account.profile, speakers)
                yield (*at, "profile"), f"there is no department or profile '{account.profile}'. {advice}"
            if not all(account.address[key] for key in keys.required):
                owned = (f"the {'server' if key == 'url' else 'bot'}'s '{key}'" for key in keys.required)
                yield at, f"a {keys.title} account needs {' and '.join(owned)}."
            elif account.url and not _is_plain_address(account.url):
                yield (*at, "url"), f"'url' {_PLAIN_ADDRESS}."
            elif any((each.url or "").rstrip("/") != (account.url or "").rstrip("/") for each in earlier):
                yield (*at, "url"), "the accounts of one platform must be on one server."
            if any(each.key == account.key for each in earlier):
                yield at, "two accounts speak as the same. Give each its own 'profile'."
            if any(set(each.variables) & set(account.variables) for each in earlier):
                yield at, "two accounts share a token. Name another variable for this one."
    if platforms.voice.base_url and not _is_plain_address(platforms.voice.base_url):
        yield ("platforms", "voice", "base_url"), f"'base_url' {_PLAIN_ADDRESS}."


def _is_plain_address(url: str) -> bool:
    return is_web_address(url) and not re.search("[@?]", url)
