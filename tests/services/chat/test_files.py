import base64
import io
import json
import os
import re
import subprocess
import wave

import numpy as np
import pytest
from PIL import Image

from schemas import limits
from schemas.errors import FleetError
from services.transcriber import audio
from tests.standins.rocketchat_and_slack import Attachment
from tests.standins.speech import SpeechServer
from tests.support.waiting import until

one_platform = pytest.mark.parametrize("platform_name", ["rocketchat"])


def pdf(words):
    page = f"BT /F1 12 Tf 20 100 Td ({words}) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(page)}>>\nstream\n{page}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def png(width, height):
    Image.new("RGBA", (width, height), "red").save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


def wav(samples):
    with wave.open(saved := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, audio.RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return saved.getvalue()


def voice(content, name="Audio record.mp3"):
    return [Attachment(name, content, "audio/mpeg")]


async def test_text_pdf_and_images_reach_the_model(start, office, server, model):
    await start(profiles={"support": {"images": True}})
    files = [
        Attachment("notes.txt", "Zażółć\r\ngęślą".encode("utf-8-sig")),
        Attachment("invoice.pdf", pdf("Invoice 4711")),
        Attachment("shot.png", png(3136, 100), "image/png"),
    ]
    server.fail("download", "5xx")
    office.dm(office.nina, "Look", files=files)
    await office.hears("Look")
    (request,) = model.requests
    sent = json.dumps(request.body, ensure_ascii=False)
    assert "Zażółć\\ngęślą" in sent and "Invoice 4711" in sent
    image = base64.b64decode(re.search(r'data:image/jpeg;base64,([^"]+)', sent)[1])
    assert Image.open(io.BytesIO(image)).size == (1568, 50)


@one_platform
async def test_a_file_that_cannot_be_read_gets_a_short_reply(start, office, server, model, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 5000)
    await start()
    files = [
        Attachment("big.txt", b"x" * 5001),
        Attachment("broken.pdf", b"%PDF-1.4 nothing"),
        Attachment("program", b"\x7fELF\0\0"),
        Attachment("empty.txt", b" "),
        Attachment("old.txt", "Café".encode("cp1252")),
    ]
    office.dm(office.nina, "", files=files)
    office.dm(office.nina, "", files=[Attachment("shot.png", png(9, 9))])
    await office.hears("you cannot see images")
    reasons = ("large", "damaged", "Only text", "no text", "Save it as UTF-8")
    for file, reason, reply in zip(files, reasons, office.texts()[:5], strict=True):
        assert reply.startswith(f"{file.name} could not be read.") and reason in reply
    assert len(model.requests) == 1 and "base64" not in json.dumps(model.requests[0].body)


async def test_a_voice_message_keeps_its_place_and_holds_up_no_other_room(start, office, server):
    async with SpeechServer("the-speech-key") as speech:
        office.environment["SPEECH_KEY"] = "the-speech-key"
        hosted = {"base_url": speech.url, "model": "whisper-1", "api_key_env": "SPEECH_KEY"}
        fleet = await start(platforms={"voice": hosted})
        speech.statuses = [503]
        office.dm(office.nina, "", files=voice(b"/stop is what I said"))
        office.dm(office.nina, "typed after")
        office.dm(office.sam, "elsewhere")
        await office.hears("Echo: elsewhere")
        await until(lambda: speech.forms)
        assert office.texts() == ["Echo: elsewhere"]

        speech.answering.set()
        await office.hears("Echo: typed after")
        assert office.texts(server.dm(office.nina)) == ["Echo: stop is what I said", "Echo: typed after"]
        office.dm(office.nina, "", files=voice(b" "))
        await office.hears("No speech was heard")
        speech.statuses = [400]
        office.dm(office.nina, "", files=voice(b"words"))
        await office.hears("refused it (400)")
        assert "the-speech-key" not in str(await fleet.events())


def test_a_long_recording_is_cut_where_it_is_quiet():
    sound = np.random.default_rng(1).uniform(-0.5, 0.5, 40 * audio.RATE)
    sound[27 * audio.RATE : 28 * audio.RATE] = 0
    first, second = audio.windows(audio.samples(wav(sound)))
    assert 27 < len(first) / audio.RATE < 28 and len(first) + len(second) == len(sound)


def test_what_is_no_recording_or_too_long_is_refused(tmp_path, monkeypatch):
    (tmp_path / "own.wav").write_bytes(recording := wav(np.ones(audio.RATE) / 2))
    for content in (b"", b"words", png(9, 9), f"ffconcat version 1.0\nfile '{tmp_path}/own.wav'\n".encode()):
        with pytest.raises(FleetError, match="not a recording"):
            audio.samples(content)
    monkeypatch.setattr(limits, "VOICE_MINUTES", 0)
    with pytest.raises(FleetError, match="longer than"):
        audio.samples(recording)


@pytest.mark.skipif("WHISPER_MODEL" not in os.environ, reason="needs WHISPER_MODEL and espeak-ng")
async def test_a_real_whisper_model_hears_a_spoken_clip(start, office, model):
    speak = [
        "espeak-ng",
        "--stdout",
        "-v",
        "en-us",
        "-s",
        "140",
        "Please open a ticket for the coffee machine.",
    ]
    clip = subprocess.run(speak, capture_output=True, check=True).stdout
    await start(platforms={"voice": {"model": os.environ["WHISPER_MODEL"]}})
    office.dm(office.nina, "", files=voice(clip))
    assert "coffee machine" in (await office.hears("Echo")).text.lower()
    for quiet in (np.zeros(audio.RATE), np.random.default_rng(1).normal(0, 0.01, 3 * audio.RATE)):
        office.dm(office.nina, "", files=voice(wav(quiet)))
    await until(lambda: len(office.texts()) == 3, seconds=60)
    assert len(office.holding("No speech")) == 2, office.texts()


async def test_a_message_with_nothing_readable_is_marked_as_failed(start, office, server):
    await start()
    sent = office.dm(office.nina, "", files=[Attachment("a.bin", b"\0\1")])
    await office.hears("a.bin could not be read")
    assert "x" in server.posts[sent].reactions
