"""The charter's `tools`: where each kit finds its service."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from schemas.sections import Duration, Name, Names, Section, Texts, Variable, one_or_many

OWN_KITS = {
    "core": (
        "handoffs:handoff_task",
        "handoffs:complete_handoff",
        "handoffs:ask_requester",
        "handoffs:get_handoff",
        "handoffs:comment_handoff",
        "handoffs:close_handoff",
        "learning:remember",
        "learning:forget",
        "learning:load_skill",
        "chat:send_file",
    ),
    "cron": ("cron:schedule_job", "cron:list_jobs", "cron:change_job"),
    "dm": ("chat:send_dm",),
}
"""The kits that need no entry under `tools`. Each tool is `module:name` within services/tools/kits."""
BUILT_IN = {kit: tuple(each.partition(":")[2] for each in tools) for kit, tools in OWN_KITS.items()}
"""The same by name alone, for checking a charter."""

_RESERVED = (*OWN_KITS, "knowledge", "youtrack")
_PROJECT = r"\w[\w.-]{0,63}"


def _project(text: str) -> str:
    if not re.fullmatch(_PROJECT, text):
        raise ValueError("must be a project's short name, such as WEB in WEB-42")
    return text.upper()


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[@?#\s]", url):
        raise ValueError("must be an http:// or https:// URL with no password or query. Use 'token_env'")
    return url


def _server_name(name: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9_-]{0,31}", name) or name in _RESERVED:
        raise ValueError(f"must be up to 32 of a-z, 0-9, _ and -, and none of {', '.join(_RESERVED)}")
    return name


Project = Annotated[str, AfterValidator(_project)]
Projects = Annotated[tuple[Project, ...], one_or_many]
Address = Annotated[str, AfterValidator(_address)]
_blank_is_none = BeforeValidator(lambda value: () if value is None else value)


def project_of(ticket_id: str) -> str | None:
    match = re.fullmatch(f"({_PROJECT})-[0-9]{{1,12}}", ticket_id)
    return match[1].upper() if match else None


class YouTrack(Section, frozen=True):
    """Only what a ticket's link is made of is ever serialised."""

    url: Annotated[Address, AfterValidator(lambda url: url.rstrip("/").removesuffix("/api"))]
    projects: Annotated[Projects, Field(min_length=1)]
    """The first is where a new ticket goes."""
    token_env: Variable = Field("YOUTRACK_TOKEN", exclude=True)
    profiles: dict[Name, Annotated[Projects, _blank_is_none]] = Field(default_factory=dict, exclude=True)
    """A shorter list of projects for some profiles."""
    defaults: dict[Project, dict[str, Texts]] = Field(default_factory=dict, exclude=True)
    """The fields of a new ticket."""
    assignee_field: Names = Field(("assignee", "assignees"), exclude=True)
    due_field: Names = Field(("due date",), exclude=True)

    @model_validator(mode="after")
    def _within_projects(self) -> Self:
        named = {*self.defaults, *(each for listed in self.profiles.values() for each in listed)}
        if strays := named - set(self.projects):
            raise ValueError(f"names {min(strays)}, which is not under its 'projects'")
        return self

    def link(self, ticket_id: str) -> str:
        return f"{self.url}/issue/{ticket_id}"


class Knowledge(Section, frozen=True):
    path: str | None = None
    """With none, there are only YouTrack's articles."""


class McpServer(Section, frozen=True):
    command: Texts = ()
    env: Annotated[tuple[Variable, ...], one_or_many] = ()
    url: Address | None = None
    token_env: Variable | None = None
    without_approval: Annotated[tuple[str, ...], one_or_many] = ()
    """The server's own names for its tools, or `*`."""
    timeout: Duration = "60s"

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url) or (self.env if self.url else self.token_env):
            raise ValueError("needs either a 'command' (with 'env') or a 'url' (with 'token_env')")
        return self

    @property
    def variables(self) -> tuple[str, ...]:
        return (self.token_env,) if self.token_env else self.env


class Toolkits(Section, frozen=True):
    youtrack: YouTrack | None = None
    knowledge: Knowledge | None = Field(None, exclude=True)
    mcp: dict[Annotated[str, AfterValidator(_server_name)], McpServer] = Field(
        default_factory=dict, exclude=True
    )

    @property
    def kits(self) -> set[str]:
        """The names that a profile may list."""
        return {*self.mcp, *(name for name in ("youtrack", "knowledge") if getattr(self, name))}

    @property
    def variables(self) -> tuple[str, ...]:
        """What the tools process needs in its environment."""
        own = [self.youtrack.token_env] if self.youtrack else []
        return (*own, *(name for server in self.mcp.values() for name in server.variables))

    def ticket_url(self, ticket_id: str) -> str | None:
        """None for what is no ticket of a listed project, such as a help desk's number."""
        if self.youtrack and project_of(ticket_id) in self.youtrack.projects:
            return self.youtrack.link(ticket_id.upper())
        return None


def spellings(kit: str, tool: str) -> set[str]:
    """What a profile may write to mean this tool."""
    name = tool.lower()
    return {kit, name, f"{kit}.{name}", f"{kit}.{name.removeprefix(f'{kit}_')}"}
