"""Hermes Agent 0.19.0 beside fleetbus, with the same stand-in model and client. The last line is JSON.

python -m benchmarks.hermes    (on Linux; BENCH_HERMES may name an environment that has it, with aiohttp)

Both run in a network that has only loopback. fleetbus syncs every write, and offers its model the usual
tools. Hermes is at its quickest: no tools on its API, no cap on turns, no side jobs, one certificate to read.
"""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

import aiohttp
import certifi
import uvloop
import yaml
from aiohttp import web

from benchmarks import agents, peers
from benchmarks.fleet import megabytes
from benchmarks.rig import QUESTION, after, rig, spread
from benchmarks.table import Row, show
from schemas.settings import Settings
from services.cli.running.redis_program import redis_program
from services.encoding.model_files import encoder_folder
from tests.standins.model import Calls, Model
from tests.support.processes import free_port
from tests.support.waiting import until

WARM_UP, REPLIES, CONVERSATIONS, TURNS_EACH, HANDOFFS = 20, 100, 100, 3, 5
PATIENCE_S = 120
ANSWER, KEY = "Under Settings, then Billing.", "the-key-of-this-hermes"
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")

# It stays loaded, as in the gateway. For each line that it reads, it makes a task ready and ticks at once.
DISPATCHER = """
import os, sys, time
from hermes_cli import kanban_db

for title in sys.stdin:
    with kanban_db.connect_closing() as board:
        task = kanban_db.create_task(board, title=title, assignee="tech")
        ready = time.perf_counter()
        kanban_db.dispatch_once(board)
        worker = kanban_db.get_task(board, task).worker_pid
    print(ready, worker, flush=True)
    os.waitpid(worker, 0)
    with kanban_db.connect_closing() as board:
        print(kanban_db.get_task(board, task).status, flush=True)
"""


class LocalModel(Model):
    """It tells its version as vLLM does, or Hermes would probe for the kind of server on every turn."""

    calls = 0

    async def _handle(self, http):
        self.calls += 1
        return (
            web.json_response({"version": "0.11.0"})
            if http.path == "/version"
            else await super()._handle(http)
        )


class Hermes:
    def __init__(self, installed, home, model):
        self.model, self._bin, self._home, self._port = model, installed / "bin", home, free_port()
        self._write_profile(home)
        self._write_profile(home / "profiles" / "tech")
        first, end, _ = Path(certifi.where()).read_text().partition("-----END CERTIFICATE-----\n")
        (home / "one.pem").write_text(first + end)

    def _write_profile(self, folder):
        config = {
            "model": {
                "provider": "custom",
                "default": "brain",
                "base_url": self.model.url,
                "context_length": 128_000,
            },
            "agent": {"environment_probe": False},
            "auxiliary": {"title_generation": {"enabled": False}},
            "curator": {"enabled": False},
            "gateway": {"api_server": {"max_concurrent_runs": 0}},
            "kanban": {"dispatch_in_gateway": False},
            "memory": {"nudge_interval": 0},
            "model_catalog": {"enabled": False},
            "platform_toolsets": {"api_server": [], "cli": ["kanban"]},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "skills": {"creation_nudge_interval": 0},
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        # No setting turns off the check for updates, but a fresh result does.
        (folder / ".update_check").write_text(json.dumps({"ts": time.time(), "behind": 0, "ver": "0.19.0"}))

    @asynccontextmanager
    async def running(self, program, *words, stdout, **variables):
        home, log = self._home, self._home / f"{program}.log"
        variables |= {"PATH": f"{self._bin}:{os.defpath}", "HOME": home, "HERMES_HOME": home}
        with log.open("w") as errors:
            process = await asyncio.create_subprocess_exec(
                self._bin / program,
                *words,
                cwd=home,
                env={
                    name: str(value)
                    for name, value in (variables | {"SSL_CERT_FILE": home / "one.pem"}).items()
                },
                stdin=PIPE,
                stdout=stdout,
                stderr=errors,
                start_new_session=True,
            )
        try:
            yield process
        except Exception as error:
            error.add_note(log.read_text()[-2000:])
            raise
        finally:
            end_group(process.pid)
            await process.wait()

    @asynccontextmanager
    async def gateway(self):
        async def listens():
            assert process.returncode is None, "Hermes's gateway ended."
            with suppress(aiohttp.ClientConnectionError):
                async with self._http.get("/health") as reply:
                    return reply.ok

        api = {"API_SERVER_ENABLED": "true", "API_SERVER_KEY": KEY, "API_SERVER_PORT": self._port}
        url, headers = f"http://127.0.0.1:{self._port}", {"Authorization": f"Bearer {KEY}"}
        async with (
            self.running("hermes", "gateway", "run", stdout=subprocess.DEVNULL, **api) as process,
            aiohttp.ClientSession(url, headers=headers) as self._http,
        ):
            await until(listens, PATIENCE_S)
            for number in range(WARM_UP):
                await self.turn(f"warm{number}")
            yield process

    async def turn(self, conversation):
        body, started = {"messages": [{"role": "user", "content": QUESTION}]}, time.perf_counter()
        headers = {"X-Hermes-Session-Id": conversation}
        async with self._http.post("/v1/chat/completions", json=body, headers=headers) as reply:
            text = await reply.text()
        # A failure can come as HTTP 200.
        assert reply.ok and ANSWER in text, text
        return (time.perf_counter() - started) * 1000


def end_group(pid):
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


async def replies(side):
    return await agents.one_at_a_time(lambda number: side.turn(f"new{number}"), REPLIES)


async def crowd(side, name, turns_each):
    async def talk(number):
        return [await side.turn(f"{name}{number}") for _ in range(turns_each)]

    started = time.perf_counter()
    times = [each for talked in await asyncio.gather(*map(talk, range(CONVERSATIONS))) for each in talked]
    seconds = time.perf_counter() - started
    return spread(times) | {"seconds": round(seconds, 2), "a_second": round(len(times) / seconds, 1)}


async def turns(side, *pids):
    figures = {"reply": await replies(side), "busy": await crowd(side, "busy", TURNS_EACH)}
    side.model.script = after(1, lambda _: ANSWER)
    figures["slow_model"] = await crowd(side, "slow", 1)
    return figures | {"pss_mb": round(sum(megabytes(pid, "Pss") for pid in pids))}


async def kanban(hermes):
    """From after the task is stored, where fleetbus is timed from before the approval is sent."""
    asked, sizes = asyncio.Queue(), []

    def script(request):
        if request.calls:
            return "Done."
        asked.put_nowait(time.perf_counter())
        return Calls(("kanban_complete", {"summary": "Done."}))

    async def handoff():
        dispatcher.stdin.write(b"The export crashes\n")
        ready, worker = (await dispatcher.stdout.readline()).split()
        try:
            milliseconds = (await asyncio.wait_for(asked.get(), PATIENCE_S) - float(ready)) * 1000
            sizes.append(megabytes(int(worker), "Pss"))
            status = await asyncio.wait_for(dispatcher.stdout.readline(), PATIENCE_S)
        finally:
            end_group(int(worker))
        assert status == b"done\n", status
        return milliseconds

    hermes.model.script = script
    async with hermes.running("python", "-c", DISPATCHER, stdout=PIPE) as dispatcher:
        times = [await handoff() for _ in range(1 + HANDOFFS)]
    return spread(times[1:]) | {"worker_pss_mb": round(sizes[-1])}


async def of_fleetbus():
    async with rig({"support": {}}) as fleet:
        figures = await turns(fleet, fleet.up.pid, (await fleet.bus.redis.info("server"))["process_id"])
    ((_, handoff),) = [each async for each in agents.handoffs()]
    return figures | {"handoff": handoff}


async def of_hermes(installed):
    with tempfile.TemporaryDirectory() as home:
        async with LocalModel(lambda _: ANSWER, records=False) as model:
            hermes = Hermes(installed, Path(home), model)
            async with hermes.gateway() as gateway:
                model.calls = 0
                figures = await turns(hermes, gateway.pid)
            expected = REPLIES + CONVERSATIONS * (TURNS_EACH + 1)
            assert model.calls == expected, f"Hermes made {model.calls} requests in {expected} turns."
            return figures | {"handoff": await kanban(hermes)}


def rows(figures):
    if "skipped" in figures:
        yield Row(f"skipped: {figures['skipped']}", None)
        return
    ours, theirs = figures["fleetbus"], figures["hermes"]
    for work, part, headline, unit, target in (
        ("message → reply", "reply", "p50", "ms", 5),
        ("turns in 100 conversations", "busy", "a_second", "/s", 10),
        ("100 at once, 1 s model", "slow_model", "seconds", "s", 10),
        ("handoff ready → model request", "handoff", "p50", "ms", 100),
    ):
        name = f"{work}, p50" if headline == "p50" else work
        yield Row(name, ours[part][headline], unit, "Hermes", theirs[part][headline], times_better=target)
        for percentile in ("p50", "p99"):
            if percentile != headline:
                yield Row(f"  {percentile}", ours[part][percentile], "ms", "Hermes", theirs[part][percentile])
    yield Row("memory after those turns (PSS, with Redis)", ours["pss_mb"], "MB", "Hermes", theirs["pss_mb"])


def report(figures):
    show({"hermes": rows(figures)})
    print(json.dumps(figures))


def measure(installed):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Hermes is run only in a network that has nothing but loopback.")
    report({"fleetbus": uvloop.run(of_fleetbus()), "hermes": uvloop.run(of_hermes(installed))})


def main():
    try:
        subprocess.run([*ISOLATED, "true"], check=True)
    except (OSError, subprocess.CalledProcessError):
        report({"skipped": "this machine refuses a network namespace, or has no `unshare` or `ip`"})
        return
    # Nothing can be downloaded in there.
    encoder_folder(Settings().encoder)
    asyncio.run(redis_program())
    os.execvp(ISOLATED[0], [*ISOLATED, sys.executable, "-m", "benchmarks.hermes", peers.hermes()])


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(Path(sys.argv[1]))
    else:
        main()
