"""pydantic-ai's model for each provider. An SDK is imported only when a profile uses it."""

from pydantic_ai.models import Model
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.settings import ModelSettings

from schemas.charter import Endpoint
from services.agent.providers.errors import Rejected
from services.agent.providers.transport import NO_KEY, Transport

HOSTED = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "google": "https://generativelanguage.googleapis.com",
    "openrouter": "https://openrouter.ai/api/v1",
}
ANTHROPIC_OUTPUT_TOKENS = 16_000
"""That format demands a limit."""

_PROFILE = OpenAIModelProfile(
    json_schema_transformer=None,  # `Toolbox` adapts each schema once, and not on every call.
    openai_chat_streaming_requires_finish_reason=True,
    openai_chat_function_tools_require_reasoning_off=False,  # A gateway may allow what OpenAI does not.
)


def connect(endpoint: Endpoint, key: str, connections: int) -> tuple[Model, Transport]:
    url = endpoint.base_url or HOSTED[endpoint.provider]
    transport = Transport(url, _credentials(endpoint, key) if key else {}, connections)
    openai = _compatible if endpoint.base_url else _openai
    makers = {"anthropic": _anthropic, "openai": openai, "google": _google, "openrouter": _openrouter}
    return makers[endpoint.provider](endpoint.model_name, transport), transport


def _credentials(endpoint: Endpoint, key: str) -> dict[str, str]:
    if endpoint.provider == "google":
        return {"x-goog-api-key": key}
    bearer = {"Authorization": f"Bearer {key}"}
    # Servers that copy Anthropic's format differ in which of its two headers they read.
    return bearer | {"x-api-key": key} if endpoint.base_url and endpoint.api == "anthropic" else bearer


def _compatible(name: str, transport: Transport) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from services.agent.providers.openai_sdk import QuickOpenAI

    provider = OpenAIProvider(openai_client=QuickOpenAI(transport))
    return OpenAIChatModel(name, provider=provider, profile=_PROFILE)


def _openai(name: str, transport: Transport) -> Model:
    """Over chat completions, OpenAI's newer models refuse to reason and call tools together."""
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    from services.agent.providers.openai_sdk import QuickOpenAI

    provider = OpenAIProvider(openai_client=QuickOpenAI(transport))
    settings = OpenAIResponsesModelSettings(cache=True, openai_store=False)
    return OpenAIResponsesModel(name, provider=provider, profile=_PROFILE, settings=settings)


def _openrouter(name: str, transport: Transport) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    from services.agent.providers.openai_sdk import QuickOpenAI

    if "/" not in name:
        raise Rejected(f"OpenRouter has no model '{name}'. Its names have the form MAKER/MODEL.")
    provider = OpenRouterProvider(openai_client=QuickOpenAI(transport))
    return OpenRouterModel(name, provider=provider, profile=_PROFILE, settings=ModelSettings(cache=True))


def _anthropic(name: str, transport: Transport) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(
        api_key=NO_KEY, base_url=transport.url, http_client=transport.client(), max_retries=0
    )
    settings = ModelSettings(cache=True, max_tokens=ANTHROPIC_OUTPUT_TOKENS)
    return AnthropicModel(
        name, provider=AnthropicProvider(anthropic_client=sdk), profile=_PROFILE, settings=settings
    )


def _google(name: str, transport: Transport) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = HttpOptions(base_url=transport.url, api_version="v1beta", httpx_async_client=transport.client())
    sdk = Client(vertexai=False, api_key=NO_KEY, http_options=options)
    return GoogleModel(name, provider=GoogleProvider(client=sdk), profile=_PROFILE)
