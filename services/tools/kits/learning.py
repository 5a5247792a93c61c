"""Memory and skills."""

from pydantic import Field

from schemas import limits
from schemas.envelope import Body
from schemas.errors import FleetError
from schemas.events.memories import EVERYONE, ForgettingRequested, RememberingRequested
from schemas.events.tools import SkillRequested
from services.tools.tool import Approvers, Arguments, Context, tool
from services.views.memories import may_forget, own_scope, recalled


class Fact(Arguments, frozen=True):
    text: str = Field(min_length=1, max_length=limits.MEMORY_CHARS)
    for_everyone: bool = Field(False, description="Only if it should hold with all people, in all places.")


class Entry(Arguments, frozen=True):
    memory_id: str


class SkillName(Arguments, frozen=True):
    name: str = Field(max_length=limits.ID_CHARS)


def _member_asks_in_the_open(context: Context) -> bool:
    request, is_member = context.event.data, context.charter.is_member(context.person, context.profile_name)
    return request.setting.open and request.is_persons_wish and is_member


def _approvers(context: Context, fact: Fact) -> Approvers | None:
    return "members" if fact.for_everyone and not _member_asks_in_the_open(context) else None


@tool("records", approvers=_approvers)
async def remember(context: Context, fact: Fact) -> Body:
    """Keep a lasting preference, rule or fact for later conversations."""
    room = context.event.data.setting.room
    if fact.for_everyone or _member_asks_in_the_open(context):
        scope = EVERYONE
    elif context.work or not (room or context.person):
        raise FleetError("There is no person or room to keep this with. It can only be kept for everyone.")
    else:
        scope = own_scope(context.person, room)
    text = " ".join(fact.text.split())
    return RememberingRequested(profile=context.profile_name, scope=scope, text=text, call=context.call)


@tool("records")
async def forget(context: Context, entry: Entry) -> Body:
    """Remove something that you remember."""
    profile, room = context.profile_name, context.event.data.setting.room
    for memory in await context.bus.read(lambda state: recalled(state, [profile], context.person, room)):
        if memory.id.lower() == entry.memory_id.lower():
            if not may_forget(context.charter, context.person, memory):
                raise FleetError(f"{memory.id} is for everyone, so only a member may have it removed.")
            return ForgettingRequested(
                profile=profile, scope=memory.scope, memory=memory.id, call=context.call
            )
    raise FleetError("You remember nothing under that id.")


@tool("reads")
async def load_skill(context: Context, skill: SkillName) -> Body:
    """Read the instructions of one of your skills."""
    return SkillRequested(call=context.call, profile=context.profile_name, skill=skill.name)
