import numpy as np
import pytest

from services.cli.explaining.phrases import knowing_phrases
from services.cli.setup.files import validated
from services.router.embedding import Embedder


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """Gives what one command has to encode, for a charter with these phrases and one request."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def run(*phrases, model="small"):
        seen = []

        def encode(texts):
            seen.extend(texts)
            return np.array([[len(text), 1] for text in texts], dtype=np.float32)

        charter, texts = (
            validated({"departments": {"tech": {"owns": list(phrases)}}}),
            [*phrases, "a request"],
        )
        vectors = knowing_phrases(Embedder(model, encode), charter).encode(texts)
        assert vectors.tolist() == [[len(text), 1] for text in texts]
        return sorted(seen)

    return run


def test_only_new_phrases_are_encoded_and_no_request_is_kept(encoded):
    assert encoded("bugs") == ["a request", "bugs"]
    assert encoded("bugs", "outages") == ["a request", "outages"]
    assert encoded("bugs", "outages") == ["a request"]
    assert encoded("bugs", model="other") == ["a request", "bugs"]


@pytest.mark.parametrize("kept", [0, 3, 200])
def test_a_damaged_file_is_made_again(encoded, tmp_path, kept):
    encoded("bugs")
    (file,) = tmp_path.rglob("*.npz")
    file.write_bytes(file.read_bytes()[:kept])

    assert encoded("bugs") == ["a request", "bugs"]
    assert encoded("bugs") == ["a request"]
