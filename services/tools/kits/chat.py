"""Direct messages and files. The notifier holds the platforms' tokens, so it does the sending."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import Field

from schemas import limits
from schemas.charter import Charter
from schemas.envelope import AnyEvent, Body
from schemas.errors import FleetError, suggestion
from schemas.events import chat
from schemas.events.messages import direct_line
from schemas.events.turns import AgentReplied, is_unattended
from schemas.platforms import PLATFORMS
from services.platforms.text import plain_name
from services.tools.tool import Arguments, Context, Tool, tool
from services.views.access import own_audience
from services.views.guests import PINS, people_on, pin_key
from services.views.notes import note_key
from services.views.places import name_of

PATIENCE_S = 15
_HOUR_MS = 3_600_000
_KINDS = ("person", "name", "youtrack", *PLATFORMS)


class NewFile(Arguments, frozen=True, str_strip_whitespace=False):
    name: str = Field(pattern=r"^\w[\w .()-]{0,99}$", description="Such as report.csv")
    content: str = Field(min_length=1, max_length=limits.SENT_FILE_CHARS)


class DirectMessage(Arguments, frozen=True):
    to: str = Field(
        min_length=1,
        max_length=200,
        description="A person's id or full name in the charter, a chat @name, or youtrack:LOGIN.",
    )
    text: str = Field(min_length=1, max_length=limits.DM_CHARS)


def _repeatable(run: Callable[[Context, Any], Awaitable[str]]) -> Tool:
    """It publishes under its call's key, so recovering is doing it again."""
    return tool("changes", recover=run)(run)


@_repeatable
async def send_file(context: Context, file: NewFile) -> str:
    """Attach a text file, such as CSV or Markdown, to this conversation."""
    if is_unattended(context.conversation):
        raise FleetError("Nobody reads this conversation, so no file can be sent in it.")
    sent = chat.FileSent(conversation=context.conversation, name=file.name, text=file.content)
    await _publish(context, sent, "file")
    return f"{file.name} is on its way."


@_repeatable
async def send_dm(context: Context, message: DirectMessage) -> str:
    """Send one person a direct message. It says on whose behalf you write."""
    bus, charter = context.bus, context.charter
    person, name = await _recipient(context, message.to)
    await _count(context)
    asker = await bus.read(lambda state: name_of(state, charter, context.person or f"agent:{context.agent}"))
    said = AgentReplied(conversation=direct_line(person), text=f"On behalf of {asker}:\n\n{message.text}")
    outcome = await bus.log.outcome(await _publish(context, said, "dm", own_audience(person)), PATIENCE_S)
    if outcome is None:
        return f"The chat server is slow. The message to {name} will be delivered once it answers."
    if not isinstance(outcome.data, chat.Delivered):
        raise FleetError(f"The chat server refused the message to {name}.")
    if outcome.data.to is None:
        raise FleetError(f"{name} has no chat account in the charter, so this did not reach them in chat.")
    return f"Sent to {name}."


async def _publish(context: Context, data: Body, step: str, readers: tuple[str, ...] = ()) -> str:
    audience = (*context.event.audience, *readers)
    event = context.event.then(data, f"agent:{context.agent}", audience=audience)
    return await context.bus.publish(event, once=f"{step}:{context.call.key}")


async def _recipient(context: Context, written: str) -> tuple[str, str]:
    """Only an exact match counts, and only if there is just one."""
    charter, (kind, _, name) = context.charter, written.rpartition(":")
    is_bare = not (kind or name.startswith("@"))
    kind, name = kind.strip().lower(), name.strip().removeprefix("@")
    people = _named(charter, kind, name)
    # An id or a user name that is also a first name does not settle which Peter is meant.
    fitting = list(dict.fromkeys([*people, *(_namesakes(charter, name) if is_bare else ())]))
    choices = ", ".join(f"person:{each} ({charter.name_of(each)})" for each in fitting)
    if len(fitting) > 1:
        raise FleetError(f"'{name}' fits several people: {choices}. Ask which one is meant.")
    if people:
        return people[0], charter.name_of(people[0])
    if fitting:
        raise FleetError(f"Nobody is known as just '{name}', so nothing was sent. Did you mean {choices}?")
    for platform in PLATFORMS if not kind else (kind,):
        if found := await _on_platform(context, platform, name):
            return found
    known = {*charter.people, *(each.name for each in charter.people.values() if each.name)}
    raise FleetError(f"Nobody is known as '{written}', so nothing was sent. {suggestion(name, known)}")


def _named(charter: Charter, kind: str, name: str) -> list[str]:
    def names(key: str) -> set[str]:
        fields = charter.people[key].model_dump() | {"person": key}
        return {(fields[each] or "").removeprefix("@").casefold() for each in _KINDS if kind in ("", each)}

    return [key for key in charter.people if name and name.casefold() in names(key)]


def _namesakes(charter: Charter, word: str) -> list[str]:
    return [key for key in charter.people if word.casefold() in charter.name_of(key).casefold().split()]


async def _on_platform(context: Context, platform: str, name: str) -> tuple[str, str] | None:
    accounts = context.charter.accounts_for(context.agent, platform)
    if not (accounts and re.fullmatch(r"\S+", name)):
        return None
    request = await _publish(context, chat.PersonSought(account=accounts[0], name=name), platform)
    outcome: AnyEvent | None = await context.bus.log.outcome(request, PATIENCE_S)
    if not (outcome and isinstance(found := outcome.data, chat.PersonFound)):
        raise FleetError(f"{platform} cannot be asked who that is just now, so nothing was sent.")
    if found.user is None:
        return None
    pins = await context.bus.all(PINS)
    for person, listed in people_on(context.charter, platform).items():
        if pins.get(pin_key(platform, listed)) == found.user:
            return person, context.charter.name_of(person)
    return chat.guest(platform, found.user), f"{plain_name(found.name)} (@{name})"


async def _count(context: Context) -> None:
    """A call counts once, however often it is tried."""
    bus, call, now = context.bus, context.call.key, context.event.time
    sent = note_key(bus, f"dms:{context.person or context.agent}")
    pipeline = bus.redis.pipeline()
    pipeline.zremrangebyscore(sent, 0, now - _HOUR_MS)
    pipeline.zadd(sent, {call: now})
    pipeline.pexpire(sent, _HOUR_MS)
    pipeline.zcard(sent)
    replies: Any = await pipeline.execute()
    if replies[-1] > limits.DMS_AN_HOUR:
        await bus.redis.zrem(sent, call)
        raise FleetError(
            f"Not sent: the limit is {limits.DMS_AN_HOUR} direct messages an hour for one person."
        )
