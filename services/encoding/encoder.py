"""Turns a text into a unit vector with a small local model."""

import hashlib
import re
from collections.abc import Callable, Container
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from schemas.errors import FleetError
from services.encoding.model_files import TOKENIZER, model_in

Vector = NDArray[np.float32]

MAX_TOKENS = 256
# More than the tokens can cover, so that a long text is not tokenised only to be cut.
_MAX_CHARS = MAX_TOKENS * 16
_MULTILINGUAL_TOKENS = 100_000
_WORDS_SAMPLED = 40


class Vocabulary:
    """Tells text that the model was trained for from text that it can only spell out."""

    def __init__(self, pieces: Callable[[str], int], size: int) -> None:
        self._pieces, self._is_multilingual = pieces, size > _MULTILINGUAL_TOKENS

    def covers(self, text: str, familiar: Container[str] = ()) -> bool:
        """In its own language, a model has a whole token for most words."""
        if self._is_multilingual:
            return True
        words = [word.lower() for word in re.findall(r"[^\W\d_]{3,}", text[:_MAX_CHARS])[:_WORDS_SAMPLED]]
        strange = [word for word in words if word not in familiar and self._pieces(word) > 1]
        if not all(word.isascii() for word in strange):
            return 2 * len(strange) < len(words)
        return len(strange) < 2 or 2 * len(strange) <= len(words)


class Encoder:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        # Texts are encoded side by side instead, and an idle thread pool would spin.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        model = folder / model_in(folder)
        try:
            tokenizer = Tokenizer.from_file(folder / TOKENIZER)
            tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._model = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception:  # both libraries raise classes that derive from nothing narrower
            raise FleetError(f"The encoder's files in {folder} are damaged. Fetch them again.") from None
        self._inputs = [each.name for each in self._model.get_inputs()]
        self.vocabulary = Vocabulary(
            lambda word: len(self._tokenizer.encode(word, add_special_tokens=False).ids),
            self._tokenizer.get_vocab_size(),
        )
        with model.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            """Tells whether a stored vector was made by this model."""

    def __call__(self, text: str) -> Vector:
        """One text at a time: in a padded batch, a quantised model's result depends on the others."""
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARS]).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._model.run(None, {name: inputs[name] for name in self._inputs})[0][0].mean(axis=0)
        unit: Vector = mean / np.linalg.norm(mean)
        return unit
