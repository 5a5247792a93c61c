"""The home folder: the embedded Redis's data and socket, and the secrets that fleetbus makes for itself."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from schemas.errors import FleetError

# macOS allows 103 bytes for a socket's path, and Linux 107.
_SOCKET_BYTES = 100


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.archive = self.folder / "archive"
        self.phrases = self.folder / "phrases.npz"

    def private(self, name: str) -> Path:
        return _private_folder(self.folder / name)

    def socket(self) -> Path:
        socket = self.folder / "redis" / "redis.sock"
        if len(bytes(socket)) <= _SOCKET_BYTES:
            return socket
        # Not TMPDIR: it may be long too, and differs between a service and a shell.
        name = f"fleetbus-{os.getuid()}-{hashlib.sha256(bytes(self.folder)).hexdigest()[:16]}"
        return _private_folder(Path("/tmp", name)) / "redis.sock"

    def redis_url(self) -> str:
        return f"unix://{quote(str(self.socket()))}"

    def secret(self, name: str, prefix: str) -> str:
        """Made on first use. The link lets only one of several racing processes make it."""
        file = self.folder / name
        try:
            if not file.exists():
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile("w", dir=self.folder, buffering=1) as draft:
                    draft.write(f"{prefix}{secrets.token_hex(24)}\n")
                    os.fsync(draft.fileno())
                    with suppress(FileExistsError):
                        file.hardlink_to(draft.name)
            return file.read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise _unusable(file, error) from None


def _private_folder(folder: Path) -> Path:
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise FleetError(f"{folder} belongs to another user. Run as that user, or set FLEETBUS_HOME.")
        folder.chmod(0o700)
    except OSError as error:
        raise _unusable(folder, error) from None
    return folder


def _unusable(path: Path, error: OSError) -> FleetError:
    return FleetError(f"{path} cannot be used: {error.strerror}. Set FLEETBUS_HOME to a folder of your own.")
