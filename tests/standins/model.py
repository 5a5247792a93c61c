"""A stand-in model server that speaks OpenAI's, Anthropic's and Google's formats, and refuses what they do.

    async with Model(lambda request: f"You said: {request.last}") as model: ...

`python -m tests.standins.model [--port N] [--seconds S] [--text T]` serves one answer, and prints its URL.
"""

import argparse
import asyncio
import inspect
import json
import math
from contextlib import suppress

import uvloop
from aiohttp import web

from tests.standins.model_formats import FORMATS
from tests.standins.model_script import (
    Calls,
    CutOff,
    Drop,
    Empty,
    Fault,
    Invalid,
    Overflow,
    Overloaded,
    QuotaExhausted,
    RateLimited,
    Raw,
    Refusal,
    Request,
    Says,
    UnknownModel,
    WrongKey,
)

__all__ = [
    "Calls",
    "CutOff",
    "Drop",
    "Empty",
    "Invalid",
    "Model",
    "Overflow",
    "Overloaded",
    "QuotaExhausted",
    "RateLimited",
    "Raw",
    "Refusal",
    "UnknownModel",
    "WrongKey",
]


class Model:
    """With a `key`, it refuses any other. A script's own exception is raised when the server closes."""

    def __init__(self, script=lambda request: "OK.", *, key=None, port=0, records=True):
        self.script = script
        self.key = key
        self.port = port
        self.requests = []
        """Those that reached the script."""
        self.refused = []
        """The fault for each of the others."""
        self.usage = None
        """`(input, output, cached)` to report, in place of a token for every four bytes."""
        self.flowing = asyncio.Event()
        """While it is cleared, streams pause before their closing events."""
        self.flowing.set()
        self._records = records
        self._script_errors = []

    @property
    def url(self):
        return self.url_for("openai")

    def url_for(self, api):
        return f"http://127.0.0.1:{self.port}{'/v1' if api == 'openai' else ''}"

    async def __aenter__(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        if self._script_errors:
            raise self._script_errors[0]

    async def _handle(self, http):
        sent = await http.content.read()
        request = _request(http, sent)
        format = FORMATS[request.api]
        if fault := self._objection(request):
            self.refused.append(fault)
            return _failure(request, fault)
        if self._records:
            self.requests.append(request)
        try:
            answer = await self._run_script(request)
            if isinstance(answer, Raw):
                text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
                headers = {"Content-Type": "application/json"} | answer.headers
                return web.Response(status=answer.status, body=text.encode(), headers=headers)
            if isinstance(answer, Fault) and not (answer.late and request.streamed):
                return _failure(request, answer)
            if request.streamed:
                return await self._stream(http, request, answer, len(sent))
            if isinstance(answer, Drop):
                http.transport.close()
                return web.Response()
            return web.json_response(format.answer(request, answer, self._usage(len(sent), answer)))
        except asyncio.CancelledError:
            request.cancelled = True
            raise

    def _objection(self, request):
        if self.key and request.key != self.key:
            return WrongKey()
        try:
            FORMATS[request.api].read(request)
        except Invalid as fault:
            return fault
        except (LookupError, TypeError, ValueError) as error:
            return Invalid(f"A field is missing or malformed: {error!r}")
        return None

    async def _run_script(self, request):
        try:
            answer = self.script(request)
            if inspect.isawaitable(answer):
                answer = await answer
        except Exception as error:
            self._script_errors.append(error)
            return Invalid("The script failed.")
        return Says(answer) if isinstance(answer, str) else answer

    def _usage(self, size, answer):
        written = len(answer.text) + sum(len(arguments) for _, arguments in answer.calls)
        return self.usage or (size // 4, written // 4 + 1, 0)

    async def _stream(self, http, request, answer, size):
        format = FORMATS[request.api]
        said = Drop() if isinstance(answer, Fault) else answer
        events, closing = format.stream(request, said, self._usage(size, said))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(http)
            await response.write(_encoded(events))
            await self.flowing.wait()
            if isinstance(answer, Fault):
                await response.write(_encoded([format.fault(request, answer)[1]]))
            elif not isinstance(answer, Drop):
                await response.write_eof(_encoded(closing))
            elif not answer.tidy:
                http.transport.close()
        return response


def _request(http, sent):
    apis = {"/v1/chat/completions": "openai", "/v1/responses": "responses", "/v1/messages": "anthropic"}
    model, _, verb = http.path.removeprefix("/v1beta/models/").rpartition(":")
    api = "google" if verb in ("generateContent", "streamGenerateContent") else apis.get(http.path)
    if not api or http.method != "POST":
        raise web.HTTPNotFound
    body = json.loads(sent)
    streamed = http.query.get("alt") == "sse" or body.get("stream", False)
    return Request(
        api, body.get("model", model), FORMATS[api].key(http.headers), streamed, body, http.headers
    )


def _failure(request, fault):
    status, body = FORMATS[request.api].fault(request, fault)
    headers = {}
    if fault.after_s is not None and request.api != "google":
        headers["retry-after"] = str(math.ceil(fault.after_s))
        if request.api != "anthropic":
            headers["retry-after-ms"] = str(round(fault.after_s * 1000))
    late = fault.late and request.api == "openai"
    return web.json_response(body, status=200 if late else status, headers=headers)


def _encoded(events):
    def lines(event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return "".join(map(lines, events)).encode()


async def _serve(port, seconds, text):
    def script(request):
        return asyncio.sleep(seconds, text) if seconds else text

    async with Model(script, port=port, records=False) as model:
        print(model.url, flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A stand-in model that always gives the same answer.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0)
    parser.add_argument("--text", default="OK.")
    with suppress(KeyboardInterrupt):
        uvloop.run(_serve(**vars(parser.parse_args())))
