"""The transcriber: a doer that turns one voice message into text."""

import base64
from collections.abc import Mapping
from typing import Any

from bus.core import Bus
from bus.handlers import Doer
from schemas.charter_file import LocalCharter
from schemas.envelope import AnyEvent, Event
from schemas.errors import FleetError
from schemas.events.chat import Transcribed, TranscriptionRequested
from schemas.wiring import TRANSCRIBER
from services.transcriber import hosted
from services.transcriber.local import Local
from services.views.notes import note_key


def worker(bus: Bus, charter: LocalCharter, environment: Mapping[str, str]) -> Doer:
    local = Local()

    async def transcribe(name: str, audio: bytes) -> str:
        """A `FleetError` is for the person who spoke."""
        voice = charter.current().platforms.voice
        if voice.base_url:
            return await hosted.transcribe(voice, environment, name, audio)
        return await local.transcribe(voice, audio)

    async def outcome(request: TranscriptionRequested) -> Transcribed:
        audio: Any = await bus.redis.get(note_key(bus, request.recording))
        if audio is None:
            return Transcribed(problem="It waited too long to be transcribed.")
        try:
            return Transcribed(text=(await transcribe(request.name, base64.b64decode(audio))).strip())
        except FleetError as error:
            return Transcribed(problem=str(error))

    async def work(event: Event[TranscriptionRequested]) -> list[AnyEvent]:
        return [event.then(await outcome(event.data), f"worker:{TRANSCRIBER}")]

    return Doer(TRANSCRIBER, work, slots=8)
