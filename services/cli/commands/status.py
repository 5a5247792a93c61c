from collections import Counter
from datetime import timedelta
from typing import Any

from schemas.charter import OPERATOR
from services.cli.site import Site
from services.cli.terminal import Json, command, show, table
from services.desk.caller import Caller
from services.desk.status import read

_COLUMNS = ("worker", "state", "host", "version", "backlog", "oldest")


@command
async def status(as_json: Json = False) -> None:
    async with Site.load().bus() as bus:
        queues = await read(await Caller.of(bus, OPERATOR))
    show(queues, as_json, table([_line(queue) for queue in queues], _COLUMNS, ""))


def _line(queue: dict[str, Any]) -> dict[str, Any]:
    replicas, oldest_s = queue["replicas"], queue["oldest_s"]
    hosts = Counter(replica["host"] for replica in replicas)
    return {
        "worker": queue["queue"],
        "state": "online" if queue["online"] else "offline",
        "host": ", ".join(host if count == 1 else f"{host} ({count})" for host, count in hosts.items()),
        "version": ", ".join(sorted({replica["version"] for replica in replicas})),
        "backlog": str(queue["backlog"]),
        "oldest": None if oldest_s is None else str(timedelta(seconds=int(oldest_s))),
    }
