"""OpenAI's `audio/transcriptions` route. A recording's bytes are the words that it holds."""

import asyncio

from aiohttp import web


class SpeechServer:
    def __init__(self, key):
        self._key = key
        self.statuses = []
        """Answered, in turn, before any success."""
        self.answering = asyncio.Event()
        self.forms = []

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _transcribe(self, request):
        self.forms.append(form := await request.post())
        await self.answering.wait()
        if request.headers.get("Authorization") != f"Bearer {self._key}":
            return _error(401, "Incorrect API key provided.")
        if self.statuses:
            return _error(self.statuses.pop(0), "Something went wrong.")
        if "model" not in form or "." not in form["file"].filename:
            return _error(400, "Invalid file format.")
        return web.json_response({"text": form["file"].file.read().decode()})


def _error(status, message):
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)
