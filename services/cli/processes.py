"""The processes that `up` runs, each with its own secrets and no others."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from schemas.charter import Charter
from schemas.settings import DEFAULT_PORT
from services.cli.site import Site

_HARMLESS = re.compile(
    r"PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|PYTHON\w+|(DY)?LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)"
)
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
        return [sys.executable, "-P", "-m", "services.cli.host", f"fleetbus-{self.name}", *self.workers]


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
        "FLEETBUS_PORT": str(settings.port or DEFAULT_PORT),
        "FLEETBUS_TOKEN": site.operator_token,
        "FLEETBUS_WEBHOOK_SECRET": site.webhook_secret,
    }
    processes = [
        Process("edge", ("web", "notifier"), common | edge),
        Process("core", ("router", "handoff", "conversation", "cron", "group"), common | encoding),
    ]
    if agents := charter.agents:
        keys = named(*(each.key_variable for profile in agents.values() for each in profile.endpoints))
        queues = {charter.profile_of(agent): profile.concurrency for agent, profile in agents.items()}
        processes += [
            Process("agent", ("agent",), common | proxies | keys | named(*charter.router.variables), queues),
            Process(
                "tools",
                ("tools",),
                common | proxies | named(*charter.tools.variables) | encoding,
                charter.tools,
            ),
        ]
    return {process.name: process for process in processes}
