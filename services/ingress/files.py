"""Turns a file into what a model can take: text, or a small image."""

import asyncio
import base64
import sys
from pathlib import Path

from prometheus_client import Counter

from bus.core import Bus
from schemas import limits
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events.chat import Attachment, BackgroundRead, Transcribed, TranscriptionRequested
from schemas.text_file import as_text
from services.ingress.gate import ACTOR
from services.platforms.errors import Refused
from services.platforms.model import File, Platform
from services.platforms.text import plain_name
from services.views.notes import note_key

CONVERSION_S = 30
_IMAGES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_UNKNOWN = "Only text saved as UTF-8, PDF, images and voice can be."

_FILES = Counter("fleetbus_chat_files", "Files that people sent, by what they turned out to be.", ["kind"])


class Reader:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        # Each of these holds a whole file in memory.
        self._downloads, self._conversions = asyncio.Semaphore(8), asyncio.Semaphore(2)

    async def content(self, platform: Platform, file: Attachment) -> BackgroundRead:
        name = plain_name(file.name)
        async with self._downloads:
            content = await _download(platform, file)
            _FILES.labels(kind := _kind(content)).inc()
            if kind == "image":
                image = base64.b64encode(await self._converted(kind, content)).decode()
                return BackgroundRead(text=f"[The image {name}]", image=image)
            if kind == "other":
                raise FleetError(_UNKNOWN)
            is_pdf = kind == "pdf"
            text = (await self._converted(kind, content)).decode() if is_pdf else as_text(content, "It")
        if not text.strip():
            raise FleetError("It holds no text.")
        cut = f", cut off at {limits.FILE_CHARS:,} characters" if len(text) > limits.FILE_CHARS else ""
        return BackgroundRead(text=f"[The file {name}{cut}]\n{text[: limits.FILE_CHARS]}\n[End of the file]")

    async def speech(self, platform: Platform, file: Attachment, cause: AnyEvent, index: int) -> str:
        bus, recording = self._bus, f"recording:{cause.id}.{index}"
        async with self._downloads:
            audio = base64.b64encode(await _download(platform, file))
            await bus.redis.set(note_key(bus, recording), audio, ex=limits.TRANSCRIPTION_S)
        _FILES.labels("voice").inc()
        request = cause.then(TranscriptionRequested(recording=recording, name=plain_name(file.name)), ACTOR)
        outcome = await bus.log.outcome(await bus.publish(request, once=recording), limits.TRANSCRIPTION_S)
        await bus.redis.delete(note_key(bus, recording))
        if not (outcome and isinstance(outcome.data, Transcribed)):
            raise FleetError("Voice messages cannot be transcribed just now. Type it instead.")
        if not outcome.data.text:
            raise FleetError(outcome.data.problem or "No speech was heard in it.")
        return outcome.data.text

    async def _converted(self, kind: str, content: bytes) -> bytes:
        """In a process of its own, with no secrets: a crafted file can hang or crash a parser."""
        async with self._conversions:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", Path(__file__).with_name("convert.py"), kind, str(limits.FILE_CHARS)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                env={},
            )
            try:
                converted, _ = await asyncio.wait_for(process.communicate(content), CONVERSION_S)
            except TimeoutError:
                raise FleetError(f"It took more than {CONVERSION_S} seconds.") from None
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
        if process.returncode:
            raise FleetError("It is damaged, locked with a password, or too complex.")
        return converted


async def _download(platform: Platform, file: Attachment) -> bytes:
    try:
        return await platform.download(File(**file.model_dump()), max_bytes=limits.FILE_BYTES)
    except Refused:
        _FILES.labels("refused").inc()
        raise


def _kind(content: bytes) -> str:
    """From its bytes, since its name and type are only claims."""
    if content.startswith(_IMAGES) or (content[:4], content[8:12]) == (b"RIFF", b"WEBP"):
        return "image"
    if content.lstrip()[:5] == b"%PDF-":
        return "pdf"
    return "other" if b"\0" in content else "text"
