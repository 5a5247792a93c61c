"""Turns a stretch of a dialogue's history, which is a list of events, into a model's messages."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from schemas.charter import Charter
from schemas.envelope import AnyEvent
from schemas.events.tools import ToolFinished
from schemas.events.turns import ModelAnswered, Reply, TurnRequested
from services.agent.prompt import Input, Message, Results

_NO_REPLY = Reply(model="", text="(No reply was given to this.)")
_NO_RESULT = "No result: the turn was stopped, and this call may or may not have been made."


def messages(charter: Charter, summary: str | None, history: Sequence[AnyEvent]) -> list[Message]:
    opening = [Input(f"[A summary of this conversation so far]\n{summary}")] if summary else []
    joined: list[Message] = []
    for message in (*opening, *_messages(charter, history)):
        # A turn that ended with no reply must not run into the next one's input.
        if isinstance(message, Input) and joined and not isinstance(joined[-1], Reply):
            joined.append(_NO_REPLY)
        joined.append(message)
    return joined


def transcript(history: Sequence[Message]) -> Iterator[str]:
    for message in history:
        match message:
            case Input():
                yield f"Input: {message.text}"
            case Reply():
                calls = "".join(f"\n(called {call.name} {call.arguments})" for call in message.calls)
                yield f"Agent: {message.text}{calls}"
            case Results():
                yield "\n".join(f"Result of {call.name}: {text}" for call, text in message.of)


def _messages(charter: Charter, history: Sequence[AnyEvent]) -> Iterator[Message]:
    events = {event.id: event for event in history}
    results = {data.call.key: data for event in history if isinstance(data := event.data, ToolFinished)}
    for event in history:
        match data := event.data:
            case TurnRequested():
                texts = [_text_of(events[each]) for each in data.inputs if each in events]
                yield Input("\n".join(filter(None, [_header(charter, event, data), data.text, *texts])))
            case ModelAnswered(reply=reply):
                yield reply
                if reply.calls:
                    texts = [_result(results, f"{event.id}.{index}") for index in range(len(reply.calls))]
                    yield Results(tuple(zip(reply.calls, texts, strict=True)))


def _header(charter: Charter, event: AnyEvent, request: TurnRequested) -> str:
    """What changes with every turn goes here, so that all before it stays in the provider's cache."""
    sent = datetime.fromtimestamp(event.time / 1000, ZoneInfo(charter.timezone))
    speaker = charter.name_of(event.person) if event.person else "Another agent"
    hint = f". Router's hint: this belongs to '{request.hint}'" if request.hint else ""
    return f"[{speaker if request.occasion == 'message' else 'The fleet'}, {sent:%A %Y-%m-%d %H:%M}{hint}]"


def _text_of(event: AnyEvent) -> str:
    return next((text for name in ("text", "note", "comment") if (text := getattr(event.data, name, ""))), "")


def _result(results: dict[str, ToolFinished], key: str) -> str:
    if (result := results.get(key)) is None:
        return _NO_RESULT
    if result.same_as:
        first = results[result.same_as].text if result.same_as in results else "(It is in the summary.)"
        return f"You made this same call already, so it was not run again. Its result was:\n{first}"
    return f"Error: {result.text}" if result.result == "error" else result.text or "Done."
