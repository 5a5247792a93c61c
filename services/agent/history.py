"""Turns a stretch of a dialogue's history, which is a list of events, into a model's messages."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from bus.codec import Decoder, Stored
from bus.core import Bus
from schemas import limits
from schemas.charter import Charter
from schemas.envelope import AnyEvent
from schemas.events.chat import BackgroundRead
from schemas.events.messages import MessageReceived
from schemas.events.tools import ToolFinished
from schemas.events.turns import ModelAnswered, Reply, TurnReported, TurnRequested, agent_in
from schemas.schedules import local
from services.agent.prompt import Image, Input, Message, Results

_TURNS_REMEMBERED = 2048
_SMALL_TURN_CHARS = 8000

_NO_REPLY = Reply(model="", text="(No reply was given to this.)")
_NO_IMAGES = "[An image came with this, and you cannot see images. Say so.]"
_NO_RESULT = "No result: the turn was stopped, and this call may or may not have been made."


@dataclass(frozen=True)
class _Turn:
    """One turn's events. Turns are equal only if their text is, so one with erased words is another."""

    stored: tuple[Stored, ...]
    version: str
    charter: Charter = field(compare=False)
    decode: Decoder = field(compare=False)

    def messages(self) -> list[Message]:
        return _messages(self.charter, list(map(self.decode, self.stored)))


_remembered = lru_cache(_TURNS_REMEMBERED)(_Turn.messages)


async def load(bus: Bus, charter: Charter, summary: str | None, history: Sequence[str]) -> list[Message]:
    """From the ids of events. They are read anew for each call, so an erased text reaches no model."""
    stored = await bus.log.stored([*filter(None, [summary]), *history])
    messages: list[Message] = []
    if summary and isinstance(answer := bus.log.decode(stored.pop(0)).data, ModelAnswered):
        messages.append(Input(f"[A summary of this conversation so far]\n{answer.reply.text}"))
    starts = [at for at, each in enumerate(stored) if at == 0 or each.type == TurnRequested.type]
    for start, end in pairwise([*starts, len(stored)]):
        turn = _Turn(tuple(stored[start:end]), charter.version, charter, bus.log.decode)
        is_worth_keeping = (
            end < len(stored) and sum(len(each.json) for each in turn.stored) < _SMALL_TURN_CHARS
        )
        messages += _remembered(turn) if is_worth_keeping else turn.messages()
    return _with_newest_images(_alternating(messages))


def _alternating(messages: list[Message]) -> list[Message]:
    joined: list[Message] = []
    for message in messages:
        # A turn that ended with no reply must not run into the next one's input.
        if isinstance(message, Input) and joined and not isinstance(joined[-1], Reply):
            joined.append(_NO_REPLY)
        joined.append(message)
    return joined


def _with_newest_images(messages: list[Message]) -> list[Message]:
    room = limits.IMAGES
    for index, message in reversed(list(enumerate(messages))):
        if isinstance(message, Input) and message.images:
            messages[index] = replace(message, images=message.images[:room])
            room = max(0, room - len(message.images))
    return messages


def _messages(charter: Charter, history: Sequence[AnyEvent]) -> list[Message]:
    events = {event.id: event for event in history}
    results = {data.call.key: data for event in history if isinstance(data := event.data, ToolFinished)}
    quoted = {
        each for event in history if isinstance(event.data, TurnRequested) for each in event.data.inputs
    }
    made: list[Message] = []
    for event in history:
        match data := event.data:
            case _ if event.id in quoted:
                pass
            case TurnRequested():
                made.append(
                    _input(charter, event, data, [events[each] for each in data.inputs if each in events])
                )
            case TurnReported():
                earlier = made.pop() if made and isinstance(made[-1], Input) else None
                before = earlier if isinstance(earlier, Input) else Input("[The fleet]")
                made.append(replace(before, text=f"{before.text}\n{_words(charter, event, named=True)}"))
            case ModelAnswered(reply=reply):
                made.append(reply)
                if reply.calls:
                    texts = [_result(results, f"{event.id}.{index}") for index in range(len(reply.calls))]
                    made.append(Results(tuple(zip(reply.calls, texts, strict=True))))
    return made


def _input(charter: Charter, event: AnyEvent, request: TurnRequested, quoted: Sequence[AnyEvent]) -> Input:
    texts = [_words(charter, each, named=request.occasion in ("group", "delegation")) for each in quoted]
    images = [data.image for each in quoted if isinstance(data := each.data, BackgroundRead) and data.image]
    profile = charter.agents.get(agent_in(request.dialogue))
    if images and not (profile and profile.takes_images):
        images, texts = [], [_NO_IMAGES, *texts]
    header = _header(charter, event, request, _speaker(charter, event, quoted))
    text = "\n".join(filter(None, [header, request.text, *texts]))
    return Input(text, tuple(Image("image/jpeg", base64.b64decode(image)) for image in images))


def _speaker(charter: Charter, event: AnyEvent, quoted: Sequence[AnyEvent]) -> str:
    for each in quoted:
        posted = each.data.posted if isinstance(each.data, MessageReceived) else None
        if posted and posted.guest_name and each.person == event.person:
            return f"{posted.guest_name} (guest)"
    return charter.name_of(event.person) if event.person else "Another agent"


def _header(charter: Charter, event: AnyEvent, request: TurnRequested, speaker: str) -> str:
    """What changes with every turn goes here, so that all before it stays in the provider's cache."""
    sent = local(event.time, ZoneInfo(charter.timezone_of(event.person)))
    hint = f". Router's hint: this belongs to '{request.hint}'" if request.hint else ""
    return f"[{speaker if request.occasion == 'message' else 'The fleet'}, {sent:%A %Y-%m-%d %H:%M}{hint}]"


def _words(charter: Charter, event: AnyEvent, *, named: bool) -> str:
    data = event.data
    if isinstance(data, TurnReported) and data.ending != "answered":
        return f"{charter.name_of(f'agent:{agent_in(data.dialogue)}')} gave no answer. {data.text}"
    source = data.reply if isinstance(data, ModelAnswered) else data
    text = next((text for name in ("text", "note", "comment") if (text := getattr(source, name, ""))), "")
    is_speech = not event.actor.startswith("worker:")
    return f"{charter.name_of(event.actor)}: {text}" if named and is_speech else text


def _result(results: dict[str, ToolFinished], key: str) -> str:
    if (result := results.get(key)) is None:
        return _NO_RESULT
    if result.same_as:
        first = results[result.same_as].text if result.same_as in results else "(It is in the summary.)"
        return f"You made this same call already, so it was not run again. Its result was:\n{first}"
    return f"Error: {result.text}" if result.result == "error" else result.text or "Done."
