"""The encoder's two files: from a folder, or from the Hugging Face hub, downloaded once."""

import logging
import sys
from pathlib import Path

from schemas.errors import FleetError

TOKENIZER = "tokenizer.json"
MODEL = "onnx/model_quantized.onnx"


def encoder_folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if not (folder.exists() or folder.is_absolute() or name.startswith(".")):
        return _from_hub(name)
    for file in (TOKENIZER, MODEL):
        if not (folder / file).is_file():
            raise FleetError(f"The encoder's folder {folder} has no {file}. Check FLEETBUS_ENCODER.")
    return folder.absolute()


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        found = [try_to_load_from_cache(name, file) for file in (TOKENIZER, MODEL)]
        if not all(isinstance(path, str) for path in found):
            print(f"Downloading the router's encoder, {name} (once)…", file=sys.stderr)
            found = [hf_hub_download(name, file) for file in (TOKENIZER, MODEL)]
    except Exception as error:  # the hub's client, its HTTP library and the disk each have their own
        advice = f"Check the network, or set FLEETBUS_ENCODER to a folder with {TOKENIZER} and {MODEL}"
        sentence = f"The encoder {name} could not be downloaded ({type(error).__name__}). {advice}."
        raise FleetError(sentence, "unavailable") from None
    return Path(str(found[0])).parent
