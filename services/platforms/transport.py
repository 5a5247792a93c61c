"""HTTP as both platforms use it: a token goes to one origin, and a fault says whether to try again."""

import mimetypes
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime

import aiohttp
from yarl import URL

from services.platforms.errors import Misconfigured, Refused, TryAgain

TRANSFER = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=60)
LONGEST_WAIT_S = 3600

_CALL = aiohttp.ClientTimeout(total=30, sock_connect=10)
_REDIRECTS = 3


def open_session() -> aiohttp.ClientSession:
    # aiohttp would follow a redirect, of a websocket too, and the token would go along.
    guard = aiohttp.TraceConfig()
    guard.on_request_redirect.append(_refuse_redirect)
    return aiohttp.ClientSession(timeout=_CALL, cookie_jar=aiohttp.DummyCookieJar(), trace_configs=[guard])


async def _refuse_redirect(_: object, __: object, redirect: aiohttp.TraceRequestRedirectParams) -> None:
    redirect.response.close()
    raise Misconfigured(
        f"{redirect.url.origin()} redirects elsewhere. Set the platform's url to the server's final address.",
        "redirected",
    )


def checked_token(token: str, platform: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise Misconfigured(
            f"A token or id for {platform} is empty or has stray characters. Copy it again.", "bad_token"
        )
    return token


@contextmanager
def reaching(platform: str) -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        # The error's own text may hold a signed URL.
        raise TryAgain(f"{platform} cannot be reached ({type(error).__name__}).", "unreachable") from None


def is_passing(status: int) -> bool:
    return status in (408, 425, 429) or status >= 500


def http_error(platform: str, status: int, what: str) -> TryAgain | Refused:
    sentence = f"{platform} answered {status} to {what}."
    if status == 413:
        return Refused(f"{sentence} It is too large for the server or its proxy.", "too_large")
    return (TryAgain if is_passing(status) else Refused)(sentence, f"http_{status}")


def server_time_ms(headers: Mapping[str, str]) -> int:
    try:
        return int(parsedate_to_datetime(headers.get("Date", "")).timestamp() * 1000)
    except ValueError:
        return int(time.time()) * 1000


def media_type_of(name: str) -> str:
    return mimetypes.guess_type(name)[0] or "application/octet-stream"


async def fetch_file(
    http: aiohttp.ClientSession, url: str, *, origin: URL, credentials: Mapping[str, str], max_bytes: int
) -> tuple[bytes, str]:
    """A file's content and media type. A redirect, as to object storage, is followed without credentials."""
    if not f"{url}/".startswith(f"{origin}/"):
        raise Refused(f"The file is not kept on {origin.host}, so it is not fetched.", "foreign_file")
    target, headers = URL(url), credentials
    with reaching(str(origin.host)):
        for _ in range(_REDIRECTS + 1):
            async with http.get(target, headers=headers, allow_redirects=False, timeout=TRANSFER) as reply:
                if reply.status == 200:
                    return await _read(reply, max_bytes), reply.content_type
                if reply.status // 100 != 3 or "Location" not in reply.headers:
                    raise http_error(str(origin.host), reply.status, "a download")
                # Encoding it anew would break its signature.
                target, headers = target.join(URL(reply.headers["Location"], encoded=True)), {}
    raise Refused("The file's address redirects too often.", "redirected")


async def _read(reply: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in reply.content.iter_chunked(65536):
        content += chunk
        if max(len(content), reply.content_length or 0) > max_bytes:
            raise Refused(f"The file is larger than {max_bytes:,} bytes.", "too_large")
    return bytes(content)
