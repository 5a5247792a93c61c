"""The transcriber: a doer that turns one voice message into text."""

import base64
from typing import Any

from bus.handlers import Doer, Worker
from schemas.charter_file import LocalCharter
from schemas.envelope import AnyEvent, Event
from schemas.errors import FleetError
from schemas.events.chat import Transcribed, TranscriptionRequested
from schemas.wiring import TRANSCRIBER
from services.hosting import Host
from services.transcriber import hosted
from services.transcriber.local import Local
from services.views.notes import note_key


async def make(host: Host) -> list[Worker]:
    bus, charter, local = host.bus, LocalCharter(host.settings.fleet), Local()

    async def transcribe(name: str, audio: bytes) -> str:
        """A `FleetError` is for the person who spoke."""
        voice = charter.current().platforms.voice
        if voice.base_url:
            return await hosted.transcribe(voice, host.environment, name, audio)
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

    return [Doer(TRANSCRIBER, work, slots=8)]
