"""A whole fleet in the test's event loop: real Redis, every worker, the web server and an HTTP client.

Tests get one from the `fleet` or `start_fleet` fixture.
"""

import asyncio
import socket
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import aiohttp

from bus import replay
from bus.dead_letters import LETTERS
from schemas.charter import OPERATOR
from schemas.charter_file import load_charter
from services.cli.running.host import WORKERS, run_workers
from services.cli.running.publishing import publish_charter
from services.cli.site import Site
from services.desk import tokens
from services.desk.caller import Caller
from tests.support.waiting import until

CHARTER = """
company: Acme
people:
  marta: {name: Marta, admin: true}
  sam: {name: Sam}
  peter: {name: Peter}
  olga: {name: Olga}
  nina: {name: Nina}  # in no department
departments:
  support:
    owns: [replying to customers' complaints, a customer who forgot their password]
    initial_status: ready
    members: [sam]
  tech:
    owns: [bugs and crashes in the product, outages and servers that are down]
    intake: Say how to reproduce it.
    members: [peter]
  finance:
    owns: [paying suppliers' invoices, reimbursing travel expenses]
    handoff: delegate
    members: [olga]
  office:  # it names no member, so admins stand in
    owns: [holidays and sick leave, desks and office supplies]
"""

FOR_TECH = "The product crashes because of a bug"
FOR_FINANCE = "Please reimburse my travel expenses"
UNCLEAR = "Something came up"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@dataclass
class Reply:
    status: int
    body: Any
    """Parsed if it is JSON, and otherwise text."""
    headers: Any

    def expect(self, *statuses):
        assert self.status in statuses, f"{self.status}: {self.body}"
        return self.body

    def error(self, status):
        return self.expect(status)["error"]


class Client:
    """Someone with a token. `request`, `get` and `post` return any reply; the others insist on success."""

    def __init__(self, fleet, token):
        self._fleet, self.token = fleet, token

    async def request(self, method, path, headers=None, **options):
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        async with self._fleet.http.request(method, path, headers=headers, **options) as reply:
            body = await (reply.json() if reply.content_type == "application/json" else reply.text())
            return Reply(reply.status, body, reply.headers)

    async def get(self, path, **query):
        return await self.request("GET", path, params=query)

    async def post(self, path, body=None):
        return await self.request("POST", path, json=body)

    async def say(self, text, **fields):
        """Takes `to`, `conversation` and `id`. Returns `{id, conversation, trail}`."""
        return (await self.post("/api/messages", {"text": text, **fields})).expect(202)

    async def ask(self, text, **fields):
        """Says it, and returns the text of the first reply that follows it."""
        sent = await self.say(text, **fields)

        async def replies():
            lines = await self.messages(sent["conversation"])
            at = [line["id"] for line in lines].index(sent["event"])
            return [line["text"] for line in lines[at:] if line["role"] != "person"]

        return (await until(replies))[0]

    async def messages(self, conversation):
        """`@tech` is the inbox of Tech."""
        return (await self.get(f"/api/conversations/{quote(conversation, safe='')}")).expect(200)["messages"]

    async def told(self, conversation):
        """The texts that the fleet and its agents have put in the conversation so far."""
        return [line["text"] for line in await self.messages(conversation) if line["role"] != "person"]

    async def hears(self, conversation, words):
        """Waits for a reply that holds these words, and returns its text."""

        async def matching():
            return [text for text in await self.told(conversation) if words in text]

        try:
            return (await until(matching))[0]
        except AssertionError:
            raise AssertionError(f"No {words!r} in {await self.told(conversation)}") from None

    async def open(self, to, title="A request", origin=None, **fields):
        body = {"to": to, "title": title, "from": origin, **fields}
        return (await self.post("/api/handoffs", body)).expect(201)

    async def do(self, verb, handoff, **fields):
        return (await self.post(f"/api/handoffs/{handoff}/{verb}", fields)).expect(200)

    async def handoff(self, handoff):
        return (await self.get(f"/api/handoffs/{handoff}")).expect(200)

    async def handoffs(self, **query):
        return (await self.get("/api/handoffs", **query)).expect(200)["handoffs"]

    async def trail(self, name):
        return (await self.get(f"/api/trails/{quote(name, safe='')}")).expect(200)["events"]


class Fleet:
    def __init__(self, folder, redis_url, environment=None):
        self.folder, self.charter_file = folder, folder / "fleet.yaml"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "FLEETBUS_FLEET": str(self.charter_file),
            "FLEETBUS_HOME": str(folder / "home"),
            "FLEETBUS_REDIS_URL": redis_url,
            "FLEETBUS_TOKEN": "the-operators-token",
            "FLEETBUS_WEBHOOK_SECRET": "the-webhook-secret",
        } | (environment or {})
        self.site = Site(self.environment)
        self.operator = self.with_token(self.site.operator_token)
        self.expected_dead_letters = 0
        self._running = []

    async def __aenter__(self):
        self._resources = AsyncExitStack()
        self.bus = await self._resources.enter_async_context(self.site.bus())
        self.http = await self._resources.enter_async_context(aiohttp.ClientSession(self.url))
        return self

    async def __aexit__(self, *_):
        async with self._resources:
            await self.stop(*WORKERS)
            assert (await replay.verify(self.bus)).differing == {}
            letters = await self.dead_letters()
            assert len(letters) == self.expected_dead_letters, letters

    async def apply(self, charter):
        """Saves this text as the charter, and publishes it."""
        self.charter_file.write_text(charter, encoding="utf-8")
        await publish_charter(self.bus, load_charter(self.charter_file))

    async def start(self, *names):
        """A replica of each worker, with connections of its own. If one fails, so does the test."""
        started = []
        for name in names:
            stop = asyncio.Event()
            started.append((name, stop, asyncio.create_task(self._run(name, stop))))
        self._running += started
        for name, _, task in started:
            await until(lambda name=name, task=task: self._is_up(name, task), seconds=120)

    async def stop(self, *names):
        """Drains every replica of these workers."""
        leaving = [each for each in self._running if each[0] in names]
        self._running = [each for each in self._running if each[0] not in names]
        for _, stop, _ in leaving:
            stop.set()
        async with asyncio.timeout(20):
            await asyncio.gather(*(task for _, _, task in leaving))

    def with_token(self, token):
        return Client(self, token)

    async def as_person(self, person):
        return await self._with_new_token("person", person)

    async def as_people(self, *people):
        return [await self.as_person(person) for person in people]

    async def as_agent(self, department):
        return await self._with_new_token("agent", department)

    async def as_metrics(self):
        return await self._with_new_token("metrics", None)

    async def caller(self, actor=OPERATOR):
        """For calling the desk with no HTTP, as the command line does."""
        return await Caller.of(self.bus, actor)

    async def idle(self):
        """Waits until every queue is empty: whatever has not happened by then will not, bar timers."""

        async def is_idle():
            return not any((await self.bus.backlog()).values())

        await until(is_idle)

    async def events(self, *types):
        """The log's events of these types, such as `handoff.opened`; with none, all of them."""
        log = self.bus.log
        stored = [each async for page in log.scan() for each in page]
        return [log.decode(each) for each in stored if not types or each.type in types]

    async def event(self, type):
        """Waits for the first event of this type."""
        return (await until(lambda: self.events(type)))[0]

    async def dead_letters(self):
        return await self.bus.all(LETTERS)

    async def _with_new_token(self, kind, subject):
        return self.with_token((await tokens.create(await self.caller(), kind, subject))["token"])

    async def _run(self, name, stop):
        # Any worker that is given the port would listen on it.
        site = Site(self.environment | ({"FLEETBUS_PORT": str(self.port)} if name == "web" else {}))
        async with site.bus() as bus:
            await run_workers(site, bus, [name], stop)

    async def _is_up(self, name, task):
        if task.done():
            task.result()
        if name != "web":
            # Only these are awaited by /healthz. Work for any other waits in its queue.
            return name not in ("router", "handoff") or await self.bus.replicas(name)
        try:
            return await self.operator.get("/healthz")
        except aiohttp.ClientConnectionError:
            return False
