"""The charter: who the company's people and departments are, and what each owns."""

import hashlib
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from schemas import limits
from schemas.errors import FleetError, suggestion
from schemas.platforms import PLATFORMS, Account, OnAPlatform, Platforms
from schemas.routing import Routing
from schemas.sections import Color, Duration, Name, Names, Section, Texts, Variable, any_case, with_keys
from schemas.toolkits import Toolkits, spellings

OPERATOR = "operator"
"""Whoever holds the operator's token or runs the command line."""

CORE_KIT = "core"
"""The tools that every agent has."""

_model_alone = BeforeValidator(lambda value: {"model": value} if isinstance(value, str) else value)


# `name` stays first, since the order of keys is part of a charter's version.
@with_keys(dict.fromkeys(("name", *PLATFORMS), (str | None, None)))
class Person(Section, frozen=True):
    name: str | None = None
    youtrack: str | None = None
    admin: bool = False
    timezone: str | None = None


class Department(Section, frozen=True):
    name: str | None = None
    """As people read it."""
    formerly: Names = ()
    """Its earlier names, whose examples the router carries over."""
    profile: Name | None = None
    owns: Annotated[Texts, Field(min_length=1)]
    does_not_own: Texts = ()
    escalates_to: Names = ()
    intake: Texts = ()
    initial_status: Annotated[Literal["blocked", "ready"], any_case] = "blocked"
    handoff: Annotated[Literal["stage", "delegate"], any_case] = "stage"
    notification_webhook: SecretStr | None = None
    """Serialised as asterisks, so that the published charter never holds it."""
    notification_webhook_env: Variable | None = None
    members: Names = ()
    channel: OnAPlatform | None = None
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
    api: Annotated[Literal["openai", "anthropic", "google"], any_case] = "openai"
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


class Routine(Section, frozen=True):
    schedule: str
    prompt: Annotated[str, Field(min_length=1, max_length=limits.TEXT_CHARS)]
    to: Name | None = None
    """The department or person who gets its results; by default, the profile's own department."""
    timezone: str | None = None


class Profile(Endpoint, frozen=True):
    name: str | None = None
    emoji: Annotated[str, Field(max_length=32)] | None = None
    avatar: str | None = None
    color: Color | None = None
    fallback: Annotated[Endpoint | None, _model_alone] = None
    tools: Names = ()
    """Whole kits, or single tools as `kit.tool`."""
    approve: Names = ()
    """Tools or kits whose every call waits for a person."""
    approval_expires: Duration = "1h"
    allow: Names | None = None
    routines: dict[Name, Routine] = Field(default_factory=dict)
    enabled: bool = True
    images: bool | None = None
    """Whether its model takes them. A hosted provider's is assumed to."""
    busy: Annotated[Literal["queue", "interrupt"], any_case] = "queue"
    max_steps: Annotated[int, Field(ge=1, le=200)] = 20
    daily_tokens: Annotated[int, Field(ge=1)] = 10_000_000
    context_tokens: Annotated[int, Field(ge=1000)] = 100_000
    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 1024
    """Model calls at once, on each worker."""

    @property
    def kits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.partition(".")[0] for name in self.tools))

    @property
    def takes_images(self) -> bool:
        return all(not each.base_url for each in self.endpoints) if self.images is None else self.images

    def has_tool(self, kit: str, tool: str) -> bool:
        return kit == CORE_KIT or not spellings(kit, tool).isdisjoint(self.tools)

    @cached_property
    def endpoints(self) -> tuple[Endpoint, ...]:
        own = Endpoint(model=self.model, base_url=self.base_url, api=self.api, api_key_env=self.api_key_env)
        return () if not self.model else (own, self.fallback) if self.fallback else (own,)


class Group(Section, frozen=True):
    members: Names
    channel: OnAPlatform | None = None
    """The chat room in which a mention of the front desk is for this group."""


class Charter(Section, frozen=True):
    company: str = "The company"
    timezone: str = "UTC"
    people: dict[Name, Person] = Field(default_factory=dict)
    departments: Annotated[dict[Name, Department], Field(min_length=1)]
    profiles: dict[Name, Profile] = Field(default_factory=dict)
    groups: dict[Name, Group] = Field(default_factory=dict)
    router: Routing = Field(default_factory=Routing)
    trail_budget: Annotated[int, Field(ge=1, le=10_000)] = 100
    """Model calls on one trail."""
    platforms: Platforms = Field(default_factory=Platforms)
    tools: Toolkits = Field(default_factory=Toolkits)
    """What can run a program or direct a credential is read only from the worker's own file."""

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
        if staffed := self.staffed_by.get(key):
            return staffed[0]
        if key in self.profiles:
            raise FleetError(f"The profile '{key}' has no department, and is disabled or has no model.")
        advice = suggestion(key, {*self.departments, *self.agents, *self.groups})
        raise FleetError(f"There is no department or agent '{name[:64]}'. {advice}")

    def recipient(self, name: str) -> str:
        """What a message's `to` stands for: a department, an agent, a group, or such as `support,tech`."""
        if (key := name.strip().lower()) in self.groups:
            return key
        if "," not in name:
            return self.addressee(name)
        members = tuple(dict.fromkeys(self.addressee(each) for each in name.split(",") if each.strip()))
        if len(members) not in limits.GROUP_SIZES:
            raise FleetError(f"A group has two to six agents, and this one has {len(members)}.")
        if unstaffed := [member for member in members if member not in self.agents]:
            raise FleetError(f"'{unstaffed[0]}' has no agent, so it cannot join a group.")
        return ",".join(members)

    def members_of(self, group: str) -> tuple[str, ...]:
        """A group in the charter may name departments or profiles."""
        names = self.groups[group].members if group in self.groups else group.split(",")
        return tuple(dict.fromkeys(map(self._department_or_agent, names)))

    def speaker(self, account: Account) -> str | None:
        """The department or agent that a bot account is. The front desk is none."""
        return account.profile and self._department_or_agent(account.profile)

    def _department_or_agent(self, name: str) -> str:
        return name if name in self.departments else self.staffed_by.get(name, [name])[0]

    @cached_property
    def staffed_by(self) -> dict[str, list[str]]:
        """Each profile's departments."""
        staffed: dict[str, list[str]] = {}
        for name in self.departments:
            staffed.setdefault(self.profile_of(name), []).append(name)
        return staffed

    def accounts_for(self, speaker: str, platform: str | None = None) -> list[str]:
        """The keys of the accounts that can carry its words: its own, then front desks, then the rest."""
        accounts = [each for each in self.platforms.accounts.values() if platform in (None, each.platform)]
        accounts.sort(key=lambda each: (self.speaker(each) != speaker, each.profile is not None))
        return [each.key for each in accounts]

    def timezone_of(self, person: str | None) -> str:
        entry = self.people.get(person or "")
        return entry.timezone if entry and entry.timezone else self.timezone

    @cached_property
    def agents(self) -> dict[str, Profile]:
        """Each is named for its department, or for its profile if that staffs none."""
        staffing = {name: self.profile_of(name) for name in self.departments}
        alone = {name: name for name in self.profiles if name not in self.staffed_by}
        return {
            agent: profile
            for agent, name in (alone | staffing).items()
            if (profile := self.profiles.get(name)) and profile.model and profile.enabled
        }

    @property
    def serving(self) -> dict[str, Profile]:
        """The profiles behind those agents, by their own names."""
        return {self.profile_of(agent): profile for agent, profile in self.agents.items()}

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
        staffed = (self.departments[name] for name in self.staffed_by.get(profile, ()))
        members = [member for department in staffed for member in department.members]
        return person in members or person == OPERATOR or (not members and self.is_admin(person))
