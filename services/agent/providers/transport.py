"""Carries the SDKs' requests on aiohttp, and alone holds the key."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

TIMEOUT = aiohttp.ClientTimeout(total=900, sock_connect=10, sock_read=300)
NO_KEY = "unused"
"""What an SDK is given, since with no key at all it would look for one in the environment."""
MISDIRECTED = 421
"""Stands for any redirect, none of which is followed."""

_ANSWER_FIELDS = {"candidates", "choices", "content", "output", "promptFeedback"}

# The SDKs add headers from the environment, which may be credentials meant for another server.
_PASSED_ON = {b"accept", b"anthropic-beta", b"anthropic-version", b"content-type", b"user-agent"}

_CALL: ContextVar[ExitStack] = ContextVar("call")


@contextmanager
def one_call() -> Iterator[None]:
    """Its streams end with it. Google's SDK would leave one that is cancelled to the garbage collector."""
    with ExitStack() as call:
        call.callback(_CALL.reset, _CALL.set(call))
        yield


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, url: str, credentials: dict[str, str], connections: int) -> None:
        self.url = url
        server = httpx2.URL(url)
        self._proxy = None if proxy_bypass(server.host) else getproxies().get(server.scheme)
        self._credentials = credentials
        self._connections = connections

    def client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=self, trust_env=False)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=self._connections),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=self._credentials,
            proxy=self._proxy,
            timeout=TIMEOUT,
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = [
            (name.decode(), value.decode())
            for name, value in request.headers.raw
            if name.lower() in _PASSED_ON
        ]
        with _as_httpx_errors():
            response = await self._session.post(
                str(request.url), data=request.content, headers=headers, allow_redirects=False
            )
            # aiohttp decompresses the body itself.
            received = [pair for pair in response.raw_headers if pair[0].lower() != b"content-encoding"]
            if response.status == 200 and response.content_type != "application/json":
                _CALL.get().callback(response.release)
                return httpx2.Response(200, headers=received, stream=_Body(response))
            body = await response.read()
        return httpx2.Response(_true_status(response.status, body), headers=received, content=body)

    async def aclose(self) -> None:
        await self._session.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            while chunk := await self._response.content.readany():
                yield chunk

    async def aclose(self) -> None:
        """A connection whose body was not read to its end is closed, and any other is used again."""
        self._response.release()


def _true_status(status: int, body: bytes) -> int:
    """The SDKs trust any status below 400, but OpenRouter and other gateways report failures under 200."""
    if 300 <= status < 400:
        return MISDIRECTED
    if status != 200:
        return status
    try:
        answer = json.loads(body)
    except ValueError:
        return 502
    match answer:
        case {"error": {"code": int(code)}} | {"choices": [{"error": {"code": int(code)}}]} if (
            400 <= code < 600
        ):
            return code
        case {"choices": [{"finish_reason": "error"}]}:
            return 502
        case dict() if answer.keys() & _ANSWER_FIELDS:
            return 200
    return 502


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise httpx2.ReadTimeout(type(error).__name__) from error
    except aiohttp.ClientError as error:
        raise httpx2.NetworkError(type(error).__name__) from error
