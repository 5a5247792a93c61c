"""Transcription by a server with OpenAI's `audio/transcriptions` route."""

from collections.abc import Mapping

import aiohttp

from bus.handlers import Retry
from schemas.errors import FleetError
from schemas.platforms import Voice
from services.platforms.text import well_formed
from services.platforms.transport import media_type_of

PATIENCE_S = 60
_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=10)


async def transcribe(voice: Voice, environment: Mapping[str, str], name: str, audio: bytes) -> str:
    key = environment.get(voice.api_key_env or "", "").strip()
    form = aiohttp.FormData({"model": voice.model} | ({"language": voice.language} if voice.language else {}))
    form.add_field("file", audio, filename=name, content_type=media_type_of(name))
    try:
        async with aiohttp.request(
            "POST",
            f"{(voice.base_url or '').rstrip('/')}/audio/transcriptions",
            data=form,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            allow_redirects=False,
            timeout=_TIMEOUT,
        ) as reply:
            if reply.status in (408, 429) or reply.status >= 500:
                raise Retry(f"The transcription server answered {reply.status}.", patience_s=PATIENCE_S)
            if reply.status != 200:
                raise FleetError(f"The transcription server refused it ({reply.status}).")
            return well_formed((await reply.json(content_type=None))["text"])
    except (aiohttp.ClientError, TimeoutError):
        raise Retry("The transcription server cannot be reached.", patience_s=PATIENCE_S) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise FleetError("The transcription server's answer held no text.") from None
