"""The processes that `up` runs, each with its own secrets and no others."""

import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from schemas.charter import Charter
from schemas.wiring import INGRESS, ROLES, TOOLS, TRANSCRIBER
from services.cli.site import Site

_HARMLESS = re.compile(
    r"PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|PYTHON\w+|(DY)?LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)"
)
_MODEL_HUB = re.compile(r"HF_(HOME|ENDPOINT|HUB_\w+)")
_PROXY = re.compile("(https?|no)_proxy", re.IGNORECASE)


@dataclass(frozen=True)
class Process:
    name: str
    workers: tuple[str, ...]
    environment: dict[str, str]
    read_at_start: object = None
    """The part of the charter whose change needs a new process."""

    @property
    def command(self) -> list[str]:
        # -P: the packages have common names, which a folder in the working directory must not shadow.
        return [
            sys.executable,
            "-P",
            "-m",
            "services.cli.running.host",
            f"fleetbus-{self.name}",
            *self.workers,
        ]


def plan(site: Site, charter: Charter, encoder: Path, metrics: Path) -> dict[str, Process]:
    settings = site.settings

    def named(*variables: str | None) -> dict[str, str]:
        return {name: site.environment[name] for name in variables if name and name in site.environment}

    common = named(*filter(_HARMLESS.fullmatch, site.environment), "FLEETBUS_REDIS_URL") | {
        "FLEETBUS_FLEET": str(settings.fleet),
        "FLEETBUS_HOME": str(settings.home),
        "PROMETHEUS_MULTIPROC_DIR": str(metrics),
        # Each text is encoded on one thread, and idle pools of others only take memory.
        "OPENBLAS_NUM_THREADS": "1",
    }
    proxies = named(*filter(_PROXY.fullmatch, site.environment))
    encoding = {"FLEETBUS_ENCODER": str(encoder)}
    edge = named(*(each.notification_webhook_env for each in charter.departments.values())) | {
        "FLEETBUS_HOST": settings.host,
        "FLEETBUS_PORT": str(settings.port),
        "FLEETBUS_TOKEN": site.operator_token,
        "FLEETBUS_WEBHOOK_SECRET": site.webhook_secret,
    }
    edge |= named("FLEETBUS_PUBLIC_URL")
    platforms, profiles = charter.platforms, charter.serving
    bots = [(key, each.address) for key, each in platforms.accounts.items()]
    workers = _placed(charter)
    hub = named(*filter(_MODEL_HUB.fullmatch, site.environment)) if TRANSCRIBER in workers["core"] else {}
    keys = named(*(each.key_variable for profile in profiles.values() for each in profile.endpoints))
    keys |= named(*charter.router.variables, platforms.voice.api_key_env)
    queues = {name: profile.concurrency for name, profile in profiles.items()}
    tools = named(*charter.tools.variables) | encoding
    processes = [
        Process("edge", workers["edge"], common | edge | named(*platforms.variables), bots),
        Process("core", workers["core"], common | encoding | hub),
        Process("agent", workers["agent"], common | proxies | keys, queues),
        Process("tools", workers["tools"], common | proxies | tools, charter.tools),
    ]
    return {process.name: process for process in processes if process.workers}


def _placed(charter: Charter) -> dict[str, tuple[str, ...]]:
    """Each process's workers, less those that this charter gives nothing to do."""
    places = {name: role.process for name, role in ROLES.items()}
    if charter.platforms.voice.base_url:
        # A hosted model needs a key.
        places[TRANSCRIBER] = "agent"
    if not charter.platforms.accounts:
        del places[INGRESS], places[TRANSCRIBER]
    if not charter.agents:
        del places["agent"], places[TOOLS]
    workers = defaultdict[str, tuple[str, ...]](tuple)
    for name, process in places.items():
        workers[process] += (name,)
    return workers
