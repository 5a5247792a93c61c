"""Two replicas of every worker, as six processes. One of each pair reaches Redis through a relay."""

import asyncio
import itertools
import json
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import yaml

from services.cli.records.keeper import Policy
from services.desk import tokens
from services.desk.caller import Caller
from services.views import fleet_bus
from tests.chaos import life
from tests.chaos.relay import Relay
from tests.support.processes import Sandbox, free_port
from tests.support.redis_server import RedisServer

ROLES = {
    "edge": ("web", "ingress", "notifier", "transcriber"),
    "core": ("router", "handoff", "conversation", "cron", "group", "archive"),
    "doers": ("agent", "tools"),
}
REPLICAS = [f"{role}-{side}" for role in ROLES for side in ("near", "far")]
RELAYS = [*(f"{role}-far" for role in ROLES), "clients-near", "clients-far"]


@asynccontextmanager
async def running(outside, options, chance, logs):
    async with AsyncExitStack() as stack:
        redis = stack.enter_context(RedisServer())
        box = stack.enter_context(
            Sandbox(outside.charter(0), FLEETBUS_REDIS_URL=redis.url, **outside.secrets)
        )
        fleet = Fleet(outside, options, redis, box, logs)
        await fleet.start(stack, chance)
        yield fleet


class Fleet:
    def __init__(self, outside, options, redis, box, logs):
        self.outside, self.options, self.redis, self._box, self._logs = outside, options, redis, box, logs
        self.processes, self.relays, self.odd_replies = {}, {}, []
        self._tokens, self._editions = {"operator": box.token}, itertools.count(1)

    async def start(self, stack, chance):
        ports, sessions = {"near": free_port(), "far": free_port()}, []
        for name in RELAYS:
            server = ports[name.removeprefix("clients-")] if name.startswith("clients") else self.redis.socket
            self.relays[name] = await stack.enter_async_context(
                Relay(self._box.folder / name, server, chance)
            )
        for side in ports:
            connector = aiohttp.UnixConnector(self.relays[f"clients-{side}"].path, limit=0)
            session = aiohttp.ClientSession("http://localhost", connector=connector)
            sessions.append(await stack.enter_async_context(session))
        self._sessions = itertools.cycle(sessions)
        await self._prepare()
        for name in REPLICAS:
            keeper = asyncio.create_task(self._keep(name, ports))
            stack.push_async_callback(_cancel, keeper)
        async with asyncio.timeout(300):  # The first run downloads the encoder.
            sockets = 1 if self.options.platform == "slack" else 2
            while self.outside.chat.listeners() < sockets or any(
                row["online"] < 2 for row in await self.queues()
            ):
                await asyncio.sleep(0.1)

    async def call(self, person, method, path, body=None, *, also=()):
        """Repeats a call until it is answered, on either replica, as a careful client would."""
        headers, timeout = {"Authorization": f"Bearer {self._tokens[person]}"}, aiohttp.ClientTimeout(15)
        pause_s = 0.01
        while True:
            try:
                request = next(self._sessions).request(
                    method, path, json=body, headers=headers, timeout=timeout
                )
                async with request as reply:
                    status, answer = reply.status, await reply.json()
            except (aiohttp.ClientError, OSError):
                status = 503
            if status < 300 or status in also:
                return answer
            if status not in (429, 503):
                self.odd_replies.append(f"{method} {path} answered {status}: {answer}")
            await asyncio.sleep(pause_s := min(2 * pause_s, 1))

    async def queues(self):
        return (await self.call("operator", "GET", "/api/status"))["queues"]

    def spawn(self, name, *words, **variables):
        merged = (
            self._box.environment | {"FLEETBUS_FLEET": self._box.charter, "FLEETBUS_PORT": None} | variables
        )
        environment = {key: str(value) for key, value in merged.items() if value is not None}
        log = self._logs / f"{name}.log"
        return life.start(words, environment, log, self.options.lease_ms, self.options.sabotage)

    async def command(self, *words):
        """Whether it succeeded, and what it printed."""
        (log := self._logs / f"{words[0]}.log").write_text("")
        return await ended(self.spawn(words[0], *words)) == 0, log.read_text()

    async def json(self, *words):
        """What a command printed, or else `{"error": ...}`."""
        has_succeeded, said = await self.command(*words, "--json")
        return json.loads(said[said.index("{") :]) if has_succeeded else {"error": said}

    async def change_charter(self):
        draft = self._box.charter.with_suffix(".draft")
        draft.write_text(yaml.safe_dump(self.outside.charter(next(self._editions)), sort_keys=False))
        draft.replace(self._box.charter)
        while not (await self.command("apply"))[0]:
            await asyncio.sleep(0.5)

    async def _prepare(self):
        is_applied, said = await self.command("apply")
        assert is_applied, said
        async with fleet_bus(self.redis.url) as bus:
            await Policy(after=self.options.archive_after).save(bus)
            operator, people = await Caller.of(bus, "operator"), self.outside.users
            made = await asyncio.gather(*(tokens.create(operator, "person", name) for name in people))
        self._tokens |= {each["subject"]: each["token"] for each in made}

    async def _keep(self, name, ports):
        role, _, side = name.partition("-")
        url = f"unix://{self.relays[name].path}" if name in self.relays else self.redis.url
        variables = {"FLEETBUS_REDIS_URL": url, "FLEETBUS_PORT": ports[side] if role == "edge" else None}
        while True:
            self.processes[name] = self.spawn(name, "worker", *ROLES[role], **variables)
            if await ended(self.processes[name]) > 0:
                await asyncio.sleep(0.5)


async def ended(process):
    """Its exit code. It is killed if the wait is cancelled."""
    try:
        while process.exitcode is None:
            await asyncio.sleep(0.02)
        return process.exitcode
    finally:
        process.kill()
        process.join()


async def _cancel(task):
    task.cancel()
    await asyncio.wait([task])
