"""A child process that cannot outlive its parent."""

import asyncio
import os
import shlex
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress

# A subshell waits for the end of the pipe that only the parent holds, which even `kill -9` closes, and
# then stops the child. The command comes in through the environment so that `ps` shows it only once.
_TETHER = 'exec 3<&0 </dev/null; (read _ <&3; kill $$) >/dev/null 2>&1 & eval "exec $TETHERED 3<&-"'


class Child:
    def __init__(self, process: asyncio.subprocess.Process, tether: int) -> None:
        self._process, self._tether = process, tether
        self.pid = process.pid
        self._ended = asyncio.create_task(self._reap())

    @classmethod
    async def start(
        cls, command: Sequence[str], environment: Mapping[str, str], keep_open: Sequence[int] = ()
    ) -> "Child":
        far_end, tether = os.pipe()
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _TETHER),
            env={**environment, "TETHERED": shlex.join(command)},
            stdin=far_end,
            pass_fds=keep_open,
            # Ctrl-C reaches the parent alone, which stops its children in the right order.
            start_new_session=True,
        )
        os.close(far_end)
        return cls(process, tether)

    @property
    def running(self) -> bool:
        return self._process.returncode is None

    async def wait(self) -> int:
        return await asyncio.shield(self._ended)

    async def stop(self, patience_s: float) -> None:
        with suppress(ProcessLookupError):
            self._process.terminate()
        try:
            await asyncio.wait_for(self.wait(), patience_s)
        except TimeoutError:
            self._kill_group()
            await self.wait()

    async def _reap(self) -> int:
        code = await self._process.wait()
        self._kill_group()
        os.close(self._tether)
        return code

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
