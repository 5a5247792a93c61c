import asyncio
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from services.cli.running.redis_program import redis_program


@cache
def _program():
    # In a thread, because the caller may be inside an event loop already.
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, redis_program()).result()


class RedisServer:
    """A private server, for use in `with`. Its data survives `kill()` and `start()`."""

    def __init__(self, **settings):
        self.settings = {"appendonly": "yes", "appendfsync": "always", "save": ""} | settings
        # pytest's own temporary folders can be too long for a socket's path.
        self.folder = Path(tempfile.mkdtemp(prefix="redis-", dir="/tmp"))
        self.socket = str(self.folder / "socket")
        self.url = f"unix://{self.socket}"
        self.client = redis.Redis(
            unix_socket_path=self.socket, decode_responses=True, retry=Retry(NoBackoff(), 0)
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        settings = self.settings | {"port": 0, "unixsocket": self.socket, "dir": self.folder, "logfile": log}
        options = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
        self._process = subprocess.Popen([_program(), *options])
        while not self._answers():
            assert self._process.poll() is None, log.read_text()
            time.sleep(0.005)

    def kill(self):
        self._process.kill()
        self._process.wait()
        self.client.close()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
