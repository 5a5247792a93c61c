"""The compose file's own commands and environment, as plain processes under a real Prometheus."""

import asyncio
import json
import os
import re
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import pytest
import yaml

from services.cli.deployment.folder import SOURCES
from services.cli.site import Site
from services.encoding.model_files import encoder_folder
from tests.deploy.programs import needs, output, running
from tests.standins.model import Model
from tests.support.agents import obedient, staffed_charter
from tests.support.fleet import FOR_FINANCE, UNCLEAR, Client
from tests.support.waiting import until


class Project:
    """Stands in for the container engine: mounts become paths, and each service gets a port on loopback."""

    def __init__(self, box, stack):
        self._box, self._stack, self.processes = box, stack, {}
        resolved = output(
            "docker-compose", "--project-directory", box.deployment, "config", "--format", "json"
        )
        self._config = json.loads(resolved.replace("$$", "$"))
        self.services = self._config["services"]
        # On Linux, a service can listen on a port that is held like this, and nothing else is given it.
        self._held = {name: stack.enter_context(socket.socket()) for name in self.services}
        for held in self._held.values():
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(("127.0.0.1", 0))
        self.ports = {name: held.getsockname()[1] for name, held in self._held.items()}
        self.workers = [name for name, each in self.services.items() if each["networks"]["default"]]

    def url(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def start(self, name, *more):
        service = self.services[name]
        words = [self._local(name, word) for word in service["command"]]
        if name == "redis":
            words[-1] += f" --bind 127.0.0.1 --port {self.ports[name]}"
        words = [name, *words, *more] if service["image"].startswith("prom/") else words
        log = self._box.folder / f"{name}.log"
        self.processes[name] = self._stack.enter_context(running(words, log, env=self.environment(name)))
        return self.processes[name]

    def environment(self, name):
        image = dict(re.findall(r"(FLEETBUS_\w+)=(\S+)", (SOURCES / "Dockerfile").read_text()))
        variables = image | self.services[name].get("environment", {})
        given = {key: self._local(name, value) for key, value in variables.items()}
        return given | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(SOURCES.parent),
            "FLEETBUS_ENCODER": str(encoder_folder(Site({}).settings.encoder)),
            "FLEETBUS_HOST": "127.0.0.1",
            "FLEETBUS_PORT": str(self.ports[name]),
        }

    async def is_healthy(self, name):
        kind, *words = self.services[name]["healthcheck"]["test"]
        if kind == "CMD-SHELL":
            words = ["sh", "-c", words[0].replace("redis-cli", f"redis-cli -p {self.ports[name]}")]
        assert self.processes[name].poll() is None
        quiet = {"stdout": asyncio.subprocess.DEVNULL, "stderr": asyncio.subprocess.DEVNULL}
        check = await asyncio.create_subprocess_exec(*words, env=self.environment(name), **quiet)
        return await check.wait() == 0

    def start_prometheus(self):
        """No DNS server knows `workers` here, so they are listed, and scraped more often."""
        file = self._box.deployment / "prometheus/prometheus.yml"
        settings = yaml.safe_load(self._local("prometheus", file.read_text()))
        (job,) = settings["scrape_configs"]
        (found,) = job.pop("dns_sd_configs")
        assert all(
            self.services[name]["networks"]["default"]["aliases"] == found["names"] for name in self.workers
        )
        job["static_configs"] = [{"targets": [f"127.0.0.1:{self.ports[name]}" for name in self.workers]}]
        settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        file.write_text(yaml.safe_dump(settings))
        self.start("prometheus", f"--web.listen-address=127.0.0.1:{self.ports['prometheus']}")

    def _local(self, name, text):
        service = self.services[name]
        places = {
            each["target"]: self._config["secrets"][each["source"]]["file"]
            for each in service.get("secrets", ())
        }
        for mount in service["volumes"]:
            place = self._box.folder / mount["source"]
            place.mkdir(exist_ok=True)
            places[mount["target"]] = str(place)
        text = re.sub(f"(?<![\\w/])({'|'.join(places)})\\b", lambda match: places[match[1]], text)
        return text.replace("@redis:6379", f"@127.0.0.1:{self.ports['redis']}")


async def start_everything(project):
    project.start("redis")
    await until(lambda: project.is_healthy("redis"))
    assert await asyncio.to_thread(project.start("apply").wait, 60) == 0
    for name in project.workers:
        project.start(name)
    for name in project.workers:
        await until(lambda name=name: project.is_healthy(name), seconds=120)
    project.start_prometheus()


async def keep_busy(operator):
    assert "Echo: Hello" in await operator.ask("Hello", to="support")
    await operator.ask(UNCLEAR)
    await operator.ask(FOR_FINANCE)
    handoff = (await operator.open("finance"))["id"]
    await operator.do("approve", handoff)
    await operator.do("complete", handoff, note="Paid.")


def panel_queries():
    panels = json.loads((SOURCES / "grafana/dashboard.json").read_text())["panels"]
    targets = [target for panel in panels if panel["type"] != "row" for target in panel["targets"]]
    return {target["expr"].replace("$__rate_interval", "1m") for target in targets}


@pytest.mark.skipif(sys.platform != "linux", reason="the containers' commands are for Linux")
@needs("docker-compose", "prometheus", "promtool", "redis-server", "redis-cli")
async def test_the_compose_fleet_works_and_prometheus_has_data_for_every_panel_and_alert(box):
    with ExitStack() as stack:
        async with Model(obedient, key='support $ecret "1" #2') as model, aiohttp.ClientSession() as http:
            box.save(staffed_charter(model, {"support": {"api_key_env": "SUPPORT_KEY"}}))
            box.text("deploy")
            project = Project(box, stack)
            await start_everything(project)

            async def query(expression):
                try:
                    reply = await http.get(
                        f"{project.url('prometheus')}/api/v1/query", params={"query": expression}
                    )
                except aiohttp.ClientConnectionError:
                    return []
                assert reply.status in (200, 503), await reply.text()
                found = (await reply.json())["data"]["result"] if reply.ok else []
                return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

            async def all_are_up():
                return await query("sum(up)") == [len(project.workers)]

            await until(all_are_up, seconds=60)
            async with aiohttp.ClientSession(project.url("edge")) as project.http:
                operator = Client(project, (box.deployment / "secrets/token").read_text().strip())
                scraper = Client(project, (box.deployment / "secrets/prometheus-token").read_text())
                await keep_busy(operator)
                add_a_job = ("fleetbus", "cron", "add", "in 1s", "Look around", "-p", "support")
                await asyncio.to_thread(output, *add_a_job, env=project.environment("core"))
                (await scraper.get("/api/handoffs")).expect(403)
                exposed = (await scraper.get("/metrics")).expect(200)
            empty = panel_queries()

            async def all_have_data():
                empty.difference_update([expression for expression in empty if await query(expression)])
                return not empty

            try:
                await until(all_have_data, seconds=30)
            finally:
                assert not empty
            assert await query('max(fleetbus_handoffs_ended_total{department="finance",status="done"})') == [
                1
            ]
            assert (await http.get(f"{project.url('core')}/metrics")).status == 401

        output("promtool", "check", "metrics", input=exposed)
        alerts = yaml.safe_load((SOURCES / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
        names = {name for rule in alerts for name in re.findall(r"fleetbus_\w+", rule["expr"])}
        assert names <= set(re.findall(r"^\w+", exposed, re.MULTILINE))
        for name in project.workers:
            project.processes[name].terminate()
        for name in project.workers:
            assert project.processes[name].wait(30) == 0
            log = (box.folder / f"{name}.log").read_text()
            assert {json.loads(line)["level"] for line in log.splitlines()} == {"info"}
            assert FOR_FINANCE not in log


@needs("docker-compose")
async def test_a_new_metrics_token_takes_the_place_of_the_last(box, fleet):
    async def deployed():
        box.text("deploy")
        with ExitStack() as stack:
            project = Project(box, stack)
            environment = project.environment("apply") | {"FLEETBUS_REDIS_URL": fleet.site.redis_url}
            await asyncio.to_thread(output, *project.services["apply"]["command"], env=environment)
        return fleet.with_token((box.deployment / "secrets/prometheus-token").read_text())

    old = await deployed()
    (await old.get("/metrics")).expect(200)
    (box.deployment / "secrets/metrics-token").unlink()

    new = await deployed()

    assert [(await each.get("/metrics")).status for each in (old, new)] == [401, 200]
