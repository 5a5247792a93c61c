"""Whisper on CTranslate2, with the models that faster-whisper uses.

That package itself needs an older `tokenizers` than the router does, so it cannot be installed here.
"""

import logging
from pathlib import Path

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from schemas.errors import FleetError
from services.transcriber import audio

_FILES = ["config.json", "model.bin", "tokenizer.json", "vocabulary.*"]
# Whisper's own bounds for a stretch with no speech.
_NO_SPEECH, _UNSURE = 0.6, -1.0

_log = logging.getLogger(__name__)


class Whisper:
    def __init__(self, model: str, language: str | None) -> None:
        try:
            folder = _folder(model)
            self._model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=2)
            self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        except Exception as error:  # the hub's client and both libraries each have their own
            _log.error("The voice model %s cannot be loaded (%s).", model, type(error).__name__)
            raise FleetError("The voice model cannot be loaded. Tell an admin.") from None
        self._language = language and f"<|{language.lower()}|>"

    def __call__(self, recording: bytes) -> str:
        return " ".join(filter(None, map(self._window, audio.windows(audio.samples(recording)))))

    def _window(self, samples: audio.Samples) -> str:
        if audio.is_silent(samples):
            return ""
        model = self._model
        features = np.ascontiguousarray(audio.log_mel(samples, model.n_mels)[None])
        encoded = model.encode(ctranslate2.StorageView.from_array(features))
        task = []
        if model.is_multilingual:
            task = [self._language or model.detect_language(encoded)[0][0][0], "<|transcribe|>"]
        prompt = ["<|startoftranscript|>", *task, "<|notimestamps|>"]
        (result,) = model.generate(encoded, [prompt], return_scores=True, return_no_speech_prob=True)
        if result.no_speech_prob > _NO_SPEECH and result.scores[0] < _UNSURE:
            return ""
        return str(self._tokenizer.decode(result.sequences_ids[0])).strip()


def _folder(model: str) -> Path:
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    from huggingface_hub import snapshot_download

    name = model if "/" in model else f"Systran/faster-whisper-{model}"
    return Path(snapshot_download(name, allow_patterns=_FILES))
