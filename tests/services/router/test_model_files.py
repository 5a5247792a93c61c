import shutil

import pytest
from huggingface_hub import constants

from schemas.errors import FleetError
from schemas.settings import Settings
from services.encoding.encoder import Encoder
from services.encoding.model_files import MODEL, TOKENIZER, encoder_folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / MODEL).parent.mkdir()
    for file in (TOKENIZER, MODEL):
        shutil.copyfile(encoder_folder(Settings().encoder) / file, tmp_path / file)
    return tmp_path


def test_the_encoder_is_read_from_a_chosen_folder(folder):
    vector = Encoder(encoder_folder(str(folder)))("A request")

    assert vector @ vector == pytest.approx(1)


@pytest.mark.parametrize("file", [TOKENIZER, MODEL])
def test_a_damaged_or_missing_file_is_reported(folder, file):
    (folder / file).write_text("Half a download")
    with pytest.raises(FleetError, match="are damaged"):
        Encoder(folder)

    (folder / file).unlink()
    with pytest.raises(FleetError, match=f"has no {file}"):
        encoder_folder(str(folder))


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))

    with pytest.raises(FleetError, match=r"could not be downloaded .* set FLEETBUS_ENCODER"):
        encoder_folder(Settings().encoder)
