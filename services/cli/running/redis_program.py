"""Finds a Redis server to run: one on PATH, else conda-forge's, installed once into the user's cache."""

import fcntl
import re
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from schemas.errors import FleetError


async def redis_program() -> Path:
    for name in ("redis-server", "valkey-server"):
        if (found := shutil.which(name)) and _major_version(found) >= 7:
            return Path(found)
    prefix = user_cache_path("fleetbus", ensure_exists=True) / "redis"
    installed = prefix / "installed"
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            await _install(prefix)
            installed.touch()
    return prefix / "bin" / "redis-server"


def _major_version(program: str) -> int:
    reply = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    return int(match[1]) if (match := re.search(r"v=(\d+)", reply)) else 0


async def _install(prefix: Path) -> None:
    import rattler

    print(f"Installing Redis from conda-forge into {prefix} (once)…", file=sys.stderr)
    try:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], ["redis-server >=7"], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's errors share no base class
        cause = str(error).partition("\n")[0]
        advice = "Install redis-server 7 or later, or set FLEETBUS_REDIS_URL"
        raise FleetError(f"Redis could not be installed from conda-forge ({cause}). {advice}.") from None
