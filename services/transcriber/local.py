"""Transcription on this machine. The model is loaded when the first voice message comes."""

import asyncio
from collections.abc import Callable
from importlib.util import find_spec

from schemas.errors import FleetError
from schemas.platforms import Voice


class Local:
    def __init__(self) -> None:
        self._loaded: dict[Voice, Callable[[bytes], str]] = {}
        # It takes the cores that it is given, so two at once would be no quicker.
        self._turn = asyncio.Lock()

    async def transcribe(self, voice: Voice, audio: bytes) -> str:
        async with self._turn:
            return await asyncio.to_thread(self._transcribe, voice, audio)

    def _transcribe(self, voice: Voice, audio: bytes) -> str:
        if voice not in self._loaded:
            if not (find_spec("ctranslate2") and find_spec("av")):
                advice = "From fleetbus's source folder, an admin can run: pipx install --force '.[voice]'"
                raise FleetError(f"Voice is not set up. {advice}")
            from services.transcriber.whisper import Whisper

            self._loaded = {voice: Whisper(voice.model, voice.language)}
        return self._loaded[voice](audio)
