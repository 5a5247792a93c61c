"""pydantic-ai's model for each provider. An SDK is imported only when a profile uses it."""

from collections.abc import Callable

import httpx2
from pydantic_ai.models import Model

from schemas.charter import Endpoint
from services.agent.providers.transport import Transport

HOSTED = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "google": "https://generativelanguage.googleapis.com",
    "openrouter": "https://openrouter.ai/api/v1",
}
ANTHROPIC_OUTPUT_TOKENS = 16_000
"""That format demands a limit."""

# An SDK that is given no key looks for one in the environment. The transport sends the real one.
_NO_KEY = "unused"


def connect(endpoint: Endpoint, key: str, connections: int) -> tuple[Model, httpx2.AsyncClient]:
    url = endpoint.base_url or HOSTED[endpoint.provider]
    transport = Transport(url, _credentials(endpoint, key) if key else {}, connections)
    http = httpx2.AsyncClient(transport=transport, trust_env=False)
    return _MODELS[endpoint.provider](endpoint, url, http), http


def _credentials(endpoint: Endpoint, key: str) -> dict[str, str]:
    if endpoint.provider == "google":
        return {"x-goog-api-key": key}
    bearer = {"Authorization": f"Bearer {key}"}
    # Servers that copy Anthropic's format differ in which of its two headers they read.
    return bearer | {"x-api-key": key} if endpoint.base_url and endpoint.api == "anthropic" else bearer


def _openai(endpoint: Endpoint, url: str, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    sdk = AsyncOpenAI(api_key=_NO_KEY, base_url=url, http_client=http, max_retries=0)
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    return OpenAIChatModel(
        endpoint.model_name,
        provider=OpenAIProvider(openai_client=sdk),
        profile=profile,
        settings={"cache": True},
    )


def _openrouter(endpoint: Endpoint, url: str, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    sdk = AsyncOpenAI(api_key=_NO_KEY, base_url=url, http_client=http, max_retries=0)
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    return OpenRouterModel(
        endpoint.model_name,
        provider=OpenRouterProvider(openai_client=sdk),
        profile=profile,
        settings={"cache": True},
    )


def _anthropic(endpoint: Endpoint, url: str, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(api_key=_NO_KEY, base_url=url, http_client=http, max_retries=0)
    return AnthropicModel(
        endpoint.model_name,
        provider=AnthropicProvider(anthropic_client=sdk),
        settings={"cache": True, "max_tokens": ANTHROPIC_OUTPUT_TOKENS},
    )


def _google(endpoint: Endpoint, url: str, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = HttpOptions(base_url=url, api_version="v1beta", httpx_async_client=http)
    sdk = Client(vertexai=False, api_key=_NO_KEY, http_options=options)
    return GoogleModel(endpoint.model_name, provider=GoogleProvider(client=sdk))


_MODELS: dict[str, Callable[[Endpoint, str, httpx2.AsyncClient], Model]] = {
    "anthropic": _anthropic,
    "openai": _openai,
    "google": _google,
    "openrouter": _openrouter,
}
