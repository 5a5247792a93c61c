"""The charter: who the company's people and departments are, and what each owns."""

import hashlib
import re
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr, model_validator

from schemas.errors import FleetError, suggestion

OPERATOR = "operator"
"""Whoever holds the operator's token or runs the command line."""

CORE_KIT = "core"
"""The tools that every agent has."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = r"(\d{1,9}(?:\.\d+)?) *(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) *"


def milliseconds(duration: str) -> int:
    """`90s`, `4h`, `1h 30m` or `2 days`."""
    text = duration.strip().lower()
    total = round(sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(_SPAN, text)) * 1000)
    if not re.fullmatch(f"(?:{_SPAN})+", text) or not 0 < total <= 3650 * 86_400_000:
        raise ValueError("must be a duration with its unit, such as 30m, 4h or 2d")
    return total


def _duration(text: str) -> str:
    milliseconds(text)
    return text


def _name(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(r"\w[\w .&-]{0,63}", name):
        raise ValueError("must be a name of up to 64 letters, digits, spaces and . & _ -")
    return name


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,79}", text):
        raise ValueError(
            "must be the name of an environment variable, in capitals, and never the secret itself. "
            "Put the secret in .env beside the charter"
        )
    return text


def _color(text: str) -> str:
    if not re.fullmatch("#[0-9a-fA-F]{6}", text):
        raise ValueError('must be a colour in quotes, such as "#2f6fde"')
    return text


_model_alone = BeforeValidator(lambda value: {"model": value} if isinstance(value, str) else value)
_one_or_many = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_any_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[tuple[Name, ...], _one_or_many]
Texts = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], _one_or_many]
Variable = Annotated[str, AfterValidator(_variable)]
Duration = Annotated[str, AfterValidator(_duration)]


class Section(BaseModel, frozen=True, extra="forbid", defer_build=True, str_strip_whitespace=True):
    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return {} if data is None else data


class Person(Section, frozen=True):
    name: str | None = None
    rocketchat: str | None = None
    slack: str | None = None
    youtrack: str | None = None
    admin: bool = False


class Department(Section, frozen=True):
    name: str | None = None
    """As people read it."""
    profile: Name | None = None
    owns: Annotated[Texts, Field(min_length=1)]
    does_not_own: Texts = ()
    escalates_to: Names = ()
    intake: Texts = ()
    initial_status: Annotated[Literal["blocked", "ready"], _any_case] = "blocked"
    handoff: Annotated[Literal["stage", "delegate"], _any_case] = "stage"
    notification_webhook: SecretStr | None = None
    """Serialised as asterisks, so that the published charter never holds it."""
    notification_webhook_env: Variable | None = None
    members: Names = ()
    channel: str | None = None
    sla: Duration | None = None

    @property
    def has_webhook(self) -> bool:
        return bool(self.notification_webhook or self.notification_webhook_env)


KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "google": "GOOGLE_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
}
"""The hosted providers, and where each one's key is found unless a profile says otherwise."""


class Endpoint(Section, frozen=True):
    """A model, and the way to it."""

    model: str | None = None
    """`provider:name`; or with `base_url`, that server's own name for it."""
    base_url: str | None = None
    api: Annotated[Literal["openai", "anthropic", "google"], _any_case] = "openai"
    """The format that `base_url` speaks."""
    api_key_env: Variable | None = None

    @property
    def provider(self) -> str:
        return self.api if self.base_url else (self.model or "").partition(":")[0].lower()

    @property
    def model_name(self) -> str:
        return (self.model or "") if self.base_url else (self.model or "").partition(":")[2]

    @property
    def key_variable(self) -> str | None:
        """A provider's usual key never goes to another server."""
        return self.api_key_env or (None if self.base_url else KEY_VARIABLES.get(self.provider))


class Profile(Endpoint, frozen=True):
    name: str | None = None
    emoji: Annotated[str, Field(max_length=32)] | None = None
    avatar: str | None = None
    color: Annotated[str, AfterValidator(_color)] | None = None
    fallback: Annotated[Endpoint | None, _model_alone] = None
    tools: Names = ()
    """Whole kits, or single tools as `kit.tool`."""
    approve: Names = ()
    """Tools or kits whose every call waits for a person."""
    approval_expires: Duration = "1h"
    allow: Names | None = None
    enabled: bool = True
    busy: Annotated[Literal["queue", "interrupt"], _any_case] = "queue"
    max_steps: Annotated[int, Field(ge=1, le=200)] = 20
    daily_tokens: Annotated[int, Field(ge=1)] = 10_000_000
    context_tokens: Annotated[int, Field(ge=1000)] = 100_000
    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 1024
    """Model calls at once, on each worker."""

    @property
    def kits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.partition(".")[0] for name in self.tools))

    def has_tool(self, kit: str, tool: str) -> bool:
        tool = tool.lower()
        names = {kit, f"{kit}.{tool}", f"{kit}.{tool.removeprefix(f'{kit}_')}"}
        return kit == CORE_KIT or not names.isdisjoint(self.tools)

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        return () if not self.model else (self, self.fallback) if self.fallback else (self,)


class Group(Section, frozen=True):
    members: Names


class Charter(Section, frozen=True):
    company: str = "The company"
    timezone: str = "UTC"
    people: dict[Name, Person] = Field(default_factory=dict)
    departments: Annotated[dict[Name, Department], Field(min_length=1)]
    profiles: dict[Name, Profile] = Field(default_factory=dict)
    groups: dict[Name, Group] = Field(default_factory=dict)
    trail_budget: Annotated[int, Field(ge=1, le=10_000)] = 100
    """Model calls on one trail."""
    # Accepted so that a charter can be written ahead; nothing reads or publishes them.
    platforms: dict[Name, Any] = Field(default_factory=dict, exclude=True)
    tools: dict[Name, Any] = Field(default_factory=dict, exclude=True)

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]

    def department(self, name: str) -> str:
        """The department's own key, for a name in any letter case."""
        key = name.strip().lower()
        if key not in self.departments:
            raise FleetError(f"There is no department '{name[:64]}'. {suggestion(key, self.departments)}")
        return key

    def addressee(self, name: str) -> str:
        """The department behind a department's or a profile's name, or else an agent that has none."""
        key = name.strip().lower()
        if key in self.departments or key in self.agents:
            return key
        if staffed := [each for each in self.departments if self.profile_of(each) == key]:
            return staffed[0]
        if key in self.profiles:
            raise FleetError(f"The profile '{key}' has no department, and is disabled or has no model.")
        advice = suggestion(key, {*self.departments, *self.agents})
        raise FleetError(f"There is no department or agent '{name[:64]}'. {advice}")

    @cached_property
    def agents(self) -> dict[str, Profile]:
        """Each is named for its department, or for its profile if that staffs none."""
        staffing = {name: self.profile_of(name) for name in self.departments}
        alone = {name: name for name in self.profiles if name not in staffing.values()}
        return {
            agent: profile
            for agent, name in (alone | staffing).items()
            if (profile := self.profiles.get(name)) and profile.model and profile.enabled
        }

    def label(self, department: str) -> str:
        """A department's name in a sentence."""
        if (entry := self.departments.get(department)) and entry.name:
            return entry.name
        return department.upper() if len(department) <= 2 else department.replace("_", " ").capitalize()

    def name_of(self, actor: str) -> str:
        """A person's or an agent's name in a sentence."""
        kind, _, name = actor.partition(":")
        if kind == "agent":
            profile = self.profiles.get(self.profile_of(name))
            return profile.name if profile and profile.name else f"{self.label(name)}'s agent"
        person = self.people.get(actor)
        return person.name if person and person.name else "the operator" if actor == OPERATOR else actor

    def profile_of(self, agent: str) -> str:
        department = self.departments.get(agent)
        return department.profile if department and department.profile else agent

    def is_admin(self, person: str | None) -> bool:
        return person == OPERATOR or (person in self.people and self.people[person].admin)

    def may_use(self, person: str | None, profile: str) -> bool:
        allowed = self.profiles[profile].allow if profile in self.profiles else None
        return allowed is None or person in allowed or self.is_admin(person)

    def is_member(self, person: str | None, profile: str) -> bool:
        """Whether they answer for a profile. Admins stand in where its departments name nobody."""
        staffed = (each for name, each in self.departments.items() if self.profile_of(name) == profile)
        members = [member for department in staffed for member in department.members]
        return person in members or person == OPERATOR or (not members and self.is_admin(person))
