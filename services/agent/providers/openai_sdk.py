"""OpenAI's SDK, for its types and streams. Its way of building a request would double a call's cost."""

from functools import partial
from typing import Any

import httpx2
from openai import AsyncOpenAI, AsyncStream, BaseModel, NotGiven, Omit
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic_core import ValidationError, to_json

from services.agent.providers.transport import NO_KEY, Transport


class QuickOpenAI(AsyncOpenAI):
    def __init__(self, transport: Transport) -> None:
        super().__init__(
            api_key=NO_KEY, base_url=transport.url, http_client=transport.client(), max_retries=0
        )
        self._transport = transport
        chat = partial(
            self._create, self.base_url.join("chat/completions"), ChatCompletion, ChatCompletionChunk
        )
        responses = partial(self._create, self.base_url.join("responses"), Response, ResponseStreamEvent)
        self.chat.completions.create = chat  # type: ignore[method-assign]
        self.responses.create = responses  # type: ignore[method-assign]

    async def _create(self, url: httpx2.URL, whole: type[BaseModel], piece: Any, /, **fields: Any) -> Any:
        """pydantic-ai's fields are plain data already, and it sorts httpx's errors as it does the SDK's."""
        body = {name: value for name, value in fields.items() if not isinstance(value, Omit | NotGiven)}
        headers = body.pop("extra_headers", {}) | {"Content-Type": "application/json"}
        body |= body.pop("extra_body", None) or {}
        request = httpx2.Request("POST", url, headers=headers, content=to_json(body))
        response = await self._transport.handle_async_request(request)
        response.request = request
        response.raise_for_status()
        if body.get("stream"):
            return AsyncStream(cast_to=piece, response=response, client=self)
        try:
            return whole.model_validate_json(await response.aread())
        except ValidationError:
            # Servers that copy the format stray from it. The SDK's own way takes anything, slowly.
            return whole.construct(**response.json())
