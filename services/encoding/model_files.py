"""The encoder's two files: from a folder, or from the Hugging Face hub, downloaded once."""

import logging
import sys
from contextlib import suppress
from pathlib import Path

from schemas.errors import FleetError
from schemas.routing import Routing
from schemas.settings import Settings

TOKENIZER = "tokenizer.json"
MODEL = "onnx/model_quantized.onnx"
MODELS = (MODEL, "onnx/model.onnx", "model.onnx")
"""Where exporters put the model. The first that exists is used."""


def chosen_folder(settings: Settings, routing: Routing) -> Path:
    """FLEETBUS_ENCODER says where the files are on this machine, so it comes before the charter."""
    name = routing.encoder
    if name is None or routing.base_url or "encoder" in settings.model_fields_set:
        return encoder_folder(settings.encoder)
    beside = settings.fleet.parent / Path(name).expanduser()
    return encoder_folder(str(beside) if beside.exists() or name.startswith((".", "~")) else name)


def encoder_folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if not (folder.exists() or folder.is_absolute() or name.startswith(".")):
        return _downloaded(name) or _download(name)
    for file in (TOKENIZER, model_in(folder)):
        if not (folder / file).is_file():
            advice = "Check the charter's router.encoder, or FLEETBUS_ENCODER"
            raise FleetError(f"The encoder's folder {folder} has no {file}. {advice}.")
    return folder.absolute()


def model_in(folder: Path) -> str:
    return next((file for file in MODELS if (folder / file).is_file()), MODEL)


def _downloaded(name: str) -> Path | None:
    """By the documented layout of the hub's cache, since its own look-up imports an HTTP client."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    with suppress(OSError):
        folder = repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
        if (folder / TOKENIZER).is_file() and (folder / model_in(folder)).is_file():
            return folder
    return None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        print(f"Downloading the router's encoder, {name} (once)…", file=sys.stderr)
        for file in MODELS:
            with suppress(RemoteEntryNotFoundError):
                hf_hub_download(name, file)
                break
        else:
            raise FleetError(f"The hub's {name} has no ONNX form. Choose a model with {MODELS[1]}.")
        return Path(hf_hub_download(name, TOKENIZER)).parent
    except FleetError:
        raise
    except Exception as error:  # the hub's client, its HTTP library and the disk each have their own
        advice = f"Check the network, or set FLEETBUS_ENCODER to a folder with {TOKENIZER} and {MODEL}"
        sentence = f"The encoder {name} could not be downloaded ({type(error).__name__}). {advice}."
        raise FleetError(sentence, "unavailable") from None
