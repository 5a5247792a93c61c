"""How a tool is declared, and what it is told about a call."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from bus.core import Bus
from schemas.charter import Charter, Profile
from schemas.envelope import Body, Event
from schemas.errors import FleetError
from schemas.events.tools import Call, ToolRequested, ToolSpec
from schemas.events.turns import agent_in, conversation_in, work_in
from schemas.toolkits import Toolkits
from services.views.access import Viewer

Effect = Literal["reads", "records", "changes"]
"""`records` asks a decider, within the commit; `changes` acts outside, where no commit reaches."""
Approvers = Literal["asker", "members"]
Outcome = str | Body
"""The result's text; or the request that makes a decider give the result."""


@dataclass(frozen=True)
class Context:
    """Who calls. All of it comes from the envelope and the charter, and none from the model."""

    bus: Bus
    charter: Charter
    event: Event[ToolRequested]
    toolkits: Toolkits
    """From this worker's own file."""
    lasting_key: str | None = None
    """A change has one, which outlasts a restore."""

    @property
    def call(self) -> Call:
        return self.event.data.call

    @property
    def agent(self) -> str:
        return agent_in(self.call.dialogue)

    @property
    def conversation(self) -> str:
        return conversation_in(self.call.dialogue)

    @property
    def work(self) -> str | None:
        """The handoff that the agent is working on."""
        return work_in(self.conversation)

    @property
    def profile_name(self) -> str:
        return self.charter.profile_of(self.agent)

    @property
    def profile(self) -> Profile:
        return self.charter.agents[self.agent]

    @property
    def person(self) -> str | None:
        return self.event.person

    @cached_property
    def viewer(self) -> Viewer:
        """The person's rights. With no person there are none."""
        return Viewer(self.person or "worker:tools", self.charter)

    @property
    def marker(self) -> str:
        """Unique to this call and the same on every attempt, for finding its effect outside."""
        return f"fleetbus-{self.lasting_key or self.call.key}"


class Arguments(
    BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
):
    """The base of a tool's typed arguments."""


class Uncertain(Exception):
    """A change was sent, and no answer came."""


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    parse: Callable[[str], Any]
    run: Callable[[Context, Any], Awaitable[Outcome]]
    """It raises `FleetError` when it surely had no effect, and the model is told why."""
    effect: Effect
    approvers: Callable[[Context, Any], Approvers | None] = lambda *_: None
    """Whose approval this call needs, if anyone's."""
    recover: Callable[[Context, Any], Awaitable[str | None]] | None = None
    """For `changes`: the result of an attempt that was cut short, found by its marker."""


def tool(effect: Effect, **options: Any) -> Callable[[Callable[[Context, Any], Awaitable[Outcome]]], Tool]:
    """Declares a tool from a function: its name, its docstring and the type of its second argument."""

    def declare(run: Callable[[Context, Any], Awaitable[Outcome]]) -> Tool:
        arguments: type[Arguments] = list(get_type_hints(run).values())[1]
        description = " ".join((inspect.getdoc(run) or "").split())
        spec = ToolSpec(name=run.__name__, description=description, parameters=_schema(arguments))
        return Tool(spec, lambda written: _parsed(arguments, written), run, effect, **options)

    return declare


def _schema(arguments: type[Arguments]) -> dict[str, Any]:
    """Titles only repeat the names, in every prompt."""
    schema = arguments.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    schema.pop("description", None)
    return schema


def _parsed(arguments: type[Arguments], written: str) -> Arguments:
    try:
        fields = parse_object(written)
        return arguments.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as invalid:
        problems = (f"{'.'.join(map(str, each['loc']))[:80]}: {each['msg']}" for each in invalid.errors()[:5])
        raise FleetError(f"The arguments are wrong. {'; '.join(problems)}.") from None


def parse_object(written: str) -> dict[str, Any]:
    try:
        fields = from_json(written.strip() or "{}")
    except ValueError as error:
        raise FleetError(f"The arguments are not valid JSON ({error}).") from None
    if not isinstance(fields, dict):
        raise FleetError("The arguments must be a JSON object.")
    return fields
