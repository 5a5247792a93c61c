"""`Reply.opaque`: an answer's reasoning and signatures, in their places among its text and calls."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Discriminator, TypeAdapter
from pydantic_ai.messages import ModelResponsePart, TextPart, ThinkingPart, ToolCallPart

from schemas.charter import Endpoint

Part = TextPart | ThinkingPart | ToolCallPart
_OUTLINE = TypeAdapter(list[Annotated[Part, Discriminator("part_kind")]])


def seal_of(endpoint: Endpoint) -> str:
    """A signature is good only with the server and the model that made it."""
    origin = f"{endpoint.provider} {endpoint.base_url} {endpoint.model_name}"
    return hashlib.sha256(origin.encode()).hexdigest()[:12]


def pack(parts: Sequence[ModelResponsePart], seal: str) -> str | None:
    """The reply holds the text and the arguments already, so they are left out."""
    if not any(isinstance(part, ThinkingPart) or part.provider_details for part in parts):
        return None
    outline = [_hollow(part) for part in parts if isinstance(part, Part)]
    return seal + _OUTLINE.dump_json(outline, exclude_none=True).decode()


def unpack(opaque: str | None, seal: str, text: str, calls: list[ToolCallPart]) -> Iterator[Part]:
    outline = _OUTLINE.validate_json(opaque[len(seal) :]) if opaque and opaque.startswith(seal) else []
    waiting = iter(calls)
    for part in outline:
        if isinstance(part, ThinkingPart):
            yield part
        elif isinstance(part, TextPart) and text:
            yield replace(part, content=text)
            text = ""
        elif isinstance(part, ToolCallPart) and (call := next(waiting, None)):
            yield replace(part, tool_name=call.tool_name, args=call.args, tool_call_id=call.tool_call_id)
    if text:
        yield TextPart(text)
    yield from waiting


def _hollow(part: Part) -> Part:
    if isinstance(part, ToolCallPart):
        return replace(part, tool_name="", args=None, tool_call_id="")
    return replace(part, content="") if isinstance(part, TextPart) else part
