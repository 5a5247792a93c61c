"""A peer is installed from its package, into an environment of its own in the user's cache folder."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path


def hermes():
    return _environment("BENCH_HERMES", "hermes-agent==0.19.0", "aiohttp")


def semantic_router():
    """It is given our encoder, so it needs the same libraries."""
    shared = ("onnxruntime", "tokenizers", "platformdirs")
    pins = (f"{name}=={version(name)}" for name in shared)
    return _environment("BENCH_SEMANTIC_ROUTER", "semantic-router==1.1.1", *pins)


def _environment(variable, package, *others):
    """The variable may name one that is ready."""
    if ready := os.environ.get(variable):
        return Path(ready).absolute()
    folder = user_cache_path("fleetbus") / "peers" / package.replace("==", "-")
    if not (installed := folder / "installed").exists():
        print(f"Installing {package} into {folder} (once)…", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        # Apart, since a client that semantic-router brings, and that is not used here, pins older tokenizers.
        for packages in ([package], others):
            subprocess.run(
                [folder / "bin/pip", "install", "--quiet", "--no-warn-conflicts", *packages], check=True
            )
        installed.touch()
    return folder
