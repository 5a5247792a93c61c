"""Turns a text into a unit vector with a small local model."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from schemas.errors import FleetError
from services.encoding.model_files import MODEL, TOKENIZER

Vector = NDArray[np.float32]

MAX_TOKENS = 256
# More than the tokens can cover, so that a long text is not tokenised only to be cut.
_MAX_CHARS = MAX_TOKENS * 16


class Encoder:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        # Texts are encoded side by side instead, and an idle thread pool would spin.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            tokenizer = Tokenizer.from_file(folder / TOKENIZER)
            tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._model = onnxruntime.InferenceSession(folder / MODEL, options, ["CPUExecutionProvider"])
        except Exception:  # both libraries raise classes that derive from nothing narrower
            raise FleetError(f"The encoder's files in {folder} are damaged. Fetch them again.") from None
        self._inputs = [each.name for each in self._model.get_inputs()]

    def __call__(self, text: str) -> Vector:
        """One text at a time: in a padded batch, a quantised model's result depends on the others."""
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARS]).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._model.run(None, {name: inputs[name] for name in self._inputs})[0][0].mean(axis=0)
        unit: Vector = mean / np.linalg.norm(mean)
        return unit
