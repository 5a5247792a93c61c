import numpy as np
import pytest

from services.cli.explaining.phrases import knowing_phrases
from services.cli.setup.files import validated
from services.router.embedding import Embedder


@pytest.fixture
def work(tmp_path):
    """Gives what one command has to load and encode, for a charter with these phrases."""

    def run(*phrases, requests=(), stamp="small"):
        done = []

        def encode(texts):
            done.extend(texts)
            return np.array([[len(text), 1] for text in texts], dtype=np.float32)

        def load():
            done.append("LOAD")
            return Embedder(stamp, encode, lambda text, _: text.isascii())

        charter = validated({"departments": {"tech": {"owns": list(phrases)}}})
        embedder, texts = knowing_phrases(load, stamp, charter, tmp_path / "kept.npz"), [*phrases, *requests]
        assert embedder.encode(texts).tolist() == [[len(text), 1] for text in texts]
        assert embedder.covers(" ".join(phrases), ()) == "".join(phrases).isascii()
        assert embedder.name == stamp
        return sorted(done)

    return run


def test_only_new_phrases_are_encoded(work):
    assert work("bugs") == ["LOAD", "bugs"]
    assert work("bugs") == []
    assert work("bugs", "błędy") == ["LOAD", "błędy"]
    assert work("bugs", "błędy") == []
    assert work("bugs", stamp="other") == ["LOAD", "bugs"]


def test_no_request_is_kept(work):
    work("bugs", requests=["my salary"])

    assert work("bugs", requests=["my salary"]) == ["LOAD", "my salary"]


@pytest.mark.parametrize("kept", [0, 3, 200])
def test_a_damaged_file_is_made_again(work, tmp_path, kept):
    work("bugs")
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:kept])

    assert work("bugs") == ["LOAD", "bugs"]
    assert work("bugs") == []
