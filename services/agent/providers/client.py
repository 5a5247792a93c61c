"""One model call, through pydantic-ai's direct requests."""

import json
from collections.abc import Callable

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import AgentRunError, ModelConnectionError, ModelServerError
from pydantic_ai.messages import (
    InstructionPart,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
)
from pydantic_ai.models import ModelRequestParameters

from schemas.charter import Endpoint
from schemas.events.turns import Finish, Reply, ToolCall, Usage
from services.agent.prompt import Prompt
from services.agent.providers.failures import explained
from services.agent.providers.history import messages_for
from services.agent.providers.models import connect
from services.agent.providers.reasoning import pack, seal_of
from services.agent.providers.toolbox import Toolbox
from services.agent.providers.transport import one_call

_UNFINISHED: dict[str | None, Finish] = {"length": "length", "content_filter": "refusal"}


class Client:
    def __init__(self, endpoint: Endpoint, key: str, connections: int) -> None:
        self._endpoint = endpoint
        self._name = endpoint.model or ""
        self._seal = seal_of(endpoint)
        self._model, self._transport = connect(endpoint, key, connections)
        self._toolbox = Toolbox(self._model)

    async def ask(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> Reply:
        try:
            with one_call():
                return self._reply(await self._request(prompt, on_text))
        except AgentRunError as error:
            failure = explained(error, self._endpoint)
        # Raised out here, so that it keeps no link to an error that may quote the key or the prompt.
        raise failure

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _request(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> ModelResponse:
        messages = messages_for(prompt, self._name, self._seal, self._model.system)
        parameters = ModelRequestParameters(
            function_tools=[self._toolbox.definition(tool) for tool in prompt.tools],
            instruction_parts=[InstructionPart(content=prompt.system)] if prompt.system.strip() else [],
        )
        if on_text is None:
            return await model_request(self._model, messages, model_request_parameters=parameters)
        async with model_request_stream(self._model, messages, model_request_parameters=parameters) as stream:
            async for event in stream:
                match event:
                    case (
                        PartStartEvent(part=TextPart(content=text))
                        | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                    ) if text:
                        on_text(text)
        response = stream.get()
        if response.finish_reason is None:
            raise ModelConnectionError(self._name, "The stream ended before the answer did.")
        return response

    def _reply(self, response: ModelResponse) -> Reply:
        if response.finish_reason == "error":
            raise ModelServerError(self._name, "The answer ended in an error.")
        finish = _UNFINISHED.get(response.finish_reason, "stop")
        usage = response.usage
        return Reply(
            model=self._name,
            text=_storable("".join(part.content for part in response.parts if isinstance(part, TextPart))),
            calls=tuple(map(_call, response.tool_calls)) if finish == "stop" else (),
            finish=finish,
            usage=Usage(input=usage.input_tokens, output=usage.output_tokens, cached=usage.cache_read_tokens),
            opaque=pack(response.parts, self._seal) if finish == "stop" else None,
        )


def _call(part: ToolCallPart) -> ToolCall:
    arguments = part.args if isinstance(part.args, str) else json.dumps(part.args or {}, ensure_ascii=False)
    return ToolCall(id=part.tool_call_id, name=part.tool_name, arguments=_storable(arguments) or "{}")


def _storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
