"""The containers of a fleet: the processes of `up`, with the agents' split by profile."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from schemas.charter import Charter
from schemas.platforms import Platforms
from schemas.wiring import ROLES, agent_queue
from services.cli.running.processes import Process, plan
from services.cli.site import Site

# These describe the machine. The image has its own.
_LOCAL = {
    *(f"FLEETBUS_{name}" for name in ("FLEET", "HOME", "HOST", "PORT", "ENCODER")),
    "PROMETHEUS_MULTIPROC_DIR",
}
# It gets a container of its own, so that no other needs a volume.
_WITH_DISK = "archive"
_ENTRIES_A_REPLICA = 100
# KEDA puts "keda-hpa-" before it, and a name has 63 characters at most.
_SLUG_CHARS = 36


@dataclass(frozen=True)
class Unit:
    name: str
    command: tuple[str, ...]
    variables: dict[str, str]
    """Empty for one that it needs and nobody has set."""
    queue: str | None = None
    """The queue whose length decides its replicas."""
    entries_a_replica: int = _ENTRIES_A_REPLICA

    def runs(self, worker: str) -> bool:
        return not self.queue and worker in self.command


class _ByNameOnly(dict[str, str]):
    """Has every variable that is asked for, and lists none: this machine's PATH and proxies stay here."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return ""

    def __iter__(self) -> Iterator[str]:
        return iter(())


def units_of(environment: dict[str, str], charter: Charter) -> list[Unit]:
    site = Site(_ByNameOnly(environment))
    processes = _plan(site, charter)
    # Whatever runs beside the agents under `up` needs none of their keys.
    processes.pop("agent", None)
    beside = _plan(site, _with(charter, profiles={})).get("agent")
    units = [_unit(each.name, _without_disk(each), each) for each in processes.values()]
    units += [_unit(name, (name,), beside) for name in beside.workers] if beside else []
    units.append(_unit(_WITH_DISK, (_WITH_DISK,), processes[ROLES[_WITH_DISK].process]))
    # Departments that share a profile share its queue, so either one's name selects it.
    staffed = {charter.profile_of(agent): agent for agent in charter.agents}
    return units + [_agents(site, charter, profile, agent) for profile, agent in staffed.items()]


def _without_disk(process: Process) -> tuple[str, ...]:
    return tuple(name for name in process.workers if name != _WITH_DISK)


def _unit(name: str, workers: tuple[str, ...], process: Process) -> Unit:
    return Unit(name, ("fleetbus", "worker", *workers), _variables(process))


def _agents(site: Site, charter: Charter, profile: str, agent: str) -> Unit:
    alone = _with(charter, profiles={profile: charter.profiles[profile]}, platforms=Platforms())
    return Unit(
        f"agent-{_slug(profile)}",
        ("fleetbus", "worker", "agent", "--department", agent),
        _variables(_plan(site, alone)["agent"]),
        queue=agent_queue(profile),
        entries_a_replica=min(charter.profiles[profile].concurrency, _ENTRIES_A_REPLICA),
    )


def _with(charter: Charter, **sections: Any) -> Charter:
    """`model_copy` would keep the agents that the charter has cached."""
    fields = {name: getattr(charter, name) for name in Charter.model_fields}
    return Charter.model_construct(**fields | sections)


def _plan(site: Site, charter: Charter) -> dict[str, Process]:
    return plan(site, charter, encoder=Path(), metrics=Path())


def _variables(process: Process) -> dict[str, str]:
    return {name: value for name, value in process.environment.items() if name not in _LOCAL}


def _slug(name: str) -> str:
    """A name that Kubernetes takes. One that had to change gets a digest, so no two become one."""
    slug = re.sub("[^a-z0-9]+", "-", name)[:_SLUG_CHARS].strip("-")
    return slug if slug == name else f"{slug}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")
