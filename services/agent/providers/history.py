"""Turns a history, whichever models wrote it, into messages that every provider accepts."""

import re
from collections.abc import Iterator
from itertools import groupby

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from schemas.events.turns import Reply, ToolCall
from services.agent.prompt import Input, Message, Prompt, Results
from services.agent.providers.reasoning import unpack

NOTHING = "(empty)"
"""Providers refuse blank text."""

_PORTABLE_ID = re.compile(r"(?!call\d{5})[\w-]{1,40}", re.ASCII)
_UNFIT_IN_A_NAME = re.compile(r"^[^a-zA-Z_]|[^\w-]", re.ASCII)


def messages_for(prompt: Prompt, model: str, seal: str, provider: str) -> list[ModelMessage]:
    history = prompt.messages if prompt.tools else _without_calls(prompt.messages)
    spoken = (each for each in history if not isinstance(each, Reply) or each.calls or each.text.strip())
    messages: list[ModelMessage] = []
    calls: list[ToolCallPart] = []
    ids: set[str] = set()
    for is_reply, run in groupby(spoken, key=lambda message: isinstance(message, Reply)):
        if not is_reply:
            messages.append(ModelRequest(list(_request_parts(list(run), calls))))
            continue
        for reply in run:
            assert isinstance(reply, Reply)
            calls = [_call(call, reply.model == model, ids) for call in reply.calls]
            parts = unpack(reply.opaque, seal, reply.text if reply.text.strip() else "", calls)
            messages.append(ModelResponse(list(parts), provider_name=provider))
    return messages


def _without_calls(messages: list[Message]) -> Iterator[Message]:
    """Some providers refuse calls in a request that offers no tools, so they are told as text."""
    for message in messages:
        if isinstance(message, Results):
            for call, result in message.of:
                yield Input(f"[You called {call.name} with {call.arguments}. The tool returned:]\n{result}")
        else:
            yield Reply(model=message.model, text=message.text) if isinstance(message, Reply) else message


def _call(call: ToolCall, own: bool, ids: set[str]) -> ToolCallPart:
    # Nine letters and digits suit even Mistral, whose rule is the strictest.
    keeps_id = own and call.id not in ids and _PORTABLE_ID.fullmatch(call.id)
    id = call.id if keeps_id else f"call{len(ids):05}"
    ids.add(id)
    return ToolCallPart(_UNFIT_IN_A_NAME.sub("_", call.name[:64]) or "_", call.arguments, id)


def _request_parts(run: list[Message], calls: list[ToolCallPart]) -> Iterator[ModelRequestPart]:
    if isinstance(run[0], Results):
        for call, (_, result) in zip(calls, run[0].of, strict=True):
            yield ToolReturnPart(call.tool_name, result if result.strip() else NOTHING, call.tool_call_id)
    if inputs := [each for each in run if isinstance(each, Input)]:
        text = "\n\n".join(each.text for each in inputs if each.text.strip()) or NOTHING
        images = [
            BinaryContent(image.content, media_type=image.media_type)
            for each in inputs
            for image in each.images
        ]
        yield UserPromptPart([text, *images] if images else text)
