"""Serves a small real model on loopback: SmolLM2-1.7B-Instruct, on conda-forge's llama.cpp.

    async with serving() as base_url: ...

`python -m benchmarks.real_model.serve` prints the URL and serves until Ctrl-C. The first run needs
`pip install gguf`, downloads 3.4 GB of weights, and keeps a 1.8 GB copy in the user's cache.
"""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import rattler
from huggingface_hub import snapshot_download
from platformdirs import user_cache_path

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CONTEXT_TOKENS = 8192
CACHE = user_cache_path("fleetbus") / "real-model"
LOG = CACHE / "server.log"


@asynccontextmanager
async def serving() -> AsyncIterator[str]:
    """Yields the `base_url` for a profile. The server answers to any model name."""
    CACHE.mkdir(parents=True, exist_ok=True)
    port = free_port()
    options = {
        "--model": await asyncio.to_thread(_weights),
        "--chat-template-file": Path(__file__).with_name("chat_template.jinja"),
        "--host": "127.0.0.1",
        "--port": port,
        "--ctx-size": CONTEXT_TOKENS,
        "--parallel": 1,
        "--n-predict": 400,
        "--temp": 0,
    }
    command = [
        "nice",
        str(await _program()),
        "--jinja",
        *(str(word) for pair in options.items() for word in pair),
    ]
    # Threads that spin while they wait slow the model down when other programs share the cores.
    environment = os.environ | {"OMP_WAIT_POLICY": "passive"}
    with LOG.open("w") as log:
        server = await asyncio.create_subprocess_exec(*command, stdout=log, stderr=log, env=environment)
    try:
        await _until_healthy(server, f"http://127.0.0.1:{port}/health")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            server.kill()
        await server.wait()


async def _program() -> Path:
    prefix = CACHE / "llama.cpp"
    installed = prefix / "installed"
    if not installed.exists():
        print(f"Installing llama.cpp from conda-forge into {prefix} (once)…", file=sys.stderr)
        machine = rattler.VirtualPackage.detect()
        wanted = "llama.cpp * cpu*" if sys.platform == "linux" else "llama.cpp"
        records = await rattler.solve(["conda-forge"], [wanted], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())
        installed.touch()
    return prefix / "bin" / "llama-server"


def _weights() -> Path:
    weights = CACHE / "smollm2-1.7b-instruct-q8_0.gguf"
    if not weights.exists():
        from benchmarks.real_model.convert import FILES, convert

        print(f"Converting {MODEL} into {weights} (once)…", file=sys.stderr)
        unfinished = weights.with_suffix(".part")
        convert(Path(snapshot_download(MODEL, allow_patterns=FILES)), unfinished)
        unfinished.rename(weights)
    return weights


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def _until_healthy(server: asyncio.subprocess.Process, url: str) -> None:
    async with asyncio.timeout(300), aiohttp.ClientSession(raise_for_status=True) as session:
        while server.returncode is None:
            with suppress(aiohttp.ClientError):
                async with session.get(url):
                    return
            await asyncio.sleep(0.2)
    raise RuntimeError(f"llama-server ended with status {server.returncode}. See {LOG}.")


async def _main() -> None:
    async with serving() as base_url:
        print(base_url, flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(_main())
