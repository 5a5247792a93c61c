"""Real `fleetbus` processes, in a temporary folder with a charter, a home and a port of its own.

Every call blocks. A server that runs in the test's own event loop needs `asyncio.to_thread` around them.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import redis
import yaml

from services.cli.home import Home
from services.cli.setup.example import example_charter

FLEETBUS = (sys.executable, "-P", "-m", "services.cli")
PATIENCE_S = 60


def wait_for(condition, seconds=PATIENCE_S, explain=str):
    """Waits for `condition()` to be true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still {value!r} after {seconds} s\n{explain()}"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Process:
    """A command that keeps running. Both of its outputs go to `log`."""

    def __init__(self, words, folder, environment):
        self._words, self._folder, self._environment = words, folder, environment
        self.start()

    def start(self):
        """Also starts it again, with an empty log, once it has ended."""
        with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._popen = subprocess.Popen(
                [*FLEETBUS, *self._words],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self._popen.pid
        return self

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    @property
    def running(self):
        return self._popen.poll() is None

    def until(self, condition):
        """Waits for `condition()`, and fails with the log as soon as this process ends."""
        wait_for(lambda: not self.running or condition(), explain=lambda: self.log)
        assert self.running, self.log
        return self

    def until_it_says(self, text, times=1):
        return self.until(lambda: self.log.count(text) >= times)

    def children(self):
        """The latest process id of each child of `up`, by name: redis, edge, core and so on."""
        return {name: int(pid) for name, pid in re.findall(r"Started (\S+) as process (\d+)", self.log)}

    def kill_child(self, name):
        """`kill -9` on a child of `up`. Returns once another has been started in its place."""
        pid = self.children()[name]
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        self.until(lambda: self.children()[name] != pid)

    def send(self, number):
        self._popen.send_signal(number)

    def wait(self):
        return self._popen.wait(PATIENCE_S)

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self._popen.terminate()
        return self.wait()

    def kill(self):
        self._popen.kill()
        self._popen.wait()


class Sandbox:
    """For use in `with`, which ends all that it started.

    `charter` is a text, a dict or a file; by default, the example. Keywords, here and in each call, are
    environment variables, and None unsets one. With no FLEETBUS_REDIS_URL, `up` runs its own Redis.
    """

    def __init__(self, charter=None, **variables):
        # pytest's own temporary folders can be too long for a socket's path.
        self.folder = Path(tempfile.mkdtemp(prefix="fleet-", dir="/tmp")).resolve()
        self.charter, self.home = self.folder / "fleet.yaml", self.folder / "home"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FLEETBUS_")}
        self.environment = inherited | {"FLEETBUS_HOME": self.home, "FLEETBUS_PORT": self.port} | variables
        self._processes = []
        self.save(example_charter() if charter is None else charter)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._processes):
            with suppress(subprocess.TimeoutExpired):
                process.stop()
            process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def save(self, charter):
        if isinstance(charter, Path):
            charter = charter.read_text(encoding="utf-8")
        text = charter if isinstance(charter, str) else yaml.safe_dump(charter, sort_keys=False)
        self.charter.write_text(text, encoding="utf-8")

    def run(self, *words, input="", **variables):
        """A command that ends: its `returncode`, `stdout` and `stderr`."""
        return subprocess.run(
            [*FLEETBUS, *map(str, words)],
            cwd=self.folder,
            env=self._environment(variables),
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=5 * PATIENCE_S,  # The first run downloads the encoder.
        )

    def text(self, *words, **variables):
        """What a command prints. It must succeed."""
        result = self.run(*words, **variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *words, **variables):
        return json.loads(self.text(*words, "--json", **variables))

    def error(self, *words, **variables):
        """The one sentence with which a command fails."""
        result = self.run(*words, **variables)
        assert result.returncode == 1 and "Traceback" not in result.stderr, result
        return result.stderr.splitlines()[-1]

    def start(self, *words, **variables):
        """A command that keeps running. It does not wait."""
        self._processes.append(Process(list(map(str, words)), self.folder, self._environment(variables)))
        return self._processes[-1]

    def up(self, **variables):
        return self.start("up", **variables).until_it_says("fleetbus is up")

    def worker(self, *words, **variables):
        """Only `web` gets the port, so that several can run."""
        if "web" in words:
            return self.start("worker", *words, **variables).until(self._health)
        return self.start("worker", *words, **{"FLEETBUS_PORT": None} | variables).until_it_says("Running:")

    @property
    def token(self):
        return self.environment.get("FLEETBUS_TOKEN") or Home(self.home).secret("token", "fb_")

    def redis(self):
        url = self.environment.get("FLEETBUS_REDIS_URL") or Home(self.home).redis_url()
        return redis.Redis.from_url(url, decode_responses=True, protocol=2)

    def http(self, method, path, body=None, token=None):
        """The status and the reply, parsed if it is JSON. By default, as the operator."""
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": "application/json"}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        return reply.status, json.loads(text) if "json" in reply.getheader("Content-Type", "") else text

    def healthy(self):
        return self._health() == 200

    def _health(self):
        with suppress(OSError, HTTPException):
            return self.http("GET", "/healthz")[0]

    def _environment(self, variables):
        merged = self.environment | variables
        return {name: str(value) for name, value in merged.items() if value is not None}
