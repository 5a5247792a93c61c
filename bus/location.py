"""Where a fleet's Redis is. All of a fleet is on one primary, which Sentinel or Cluster may have to name."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.connection import SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.crc import key_slot

from schemas.errors import FleetError

Address = tuple[str, int]

_ASKING_S = 1
_FORMS = (
    "redis://, rediss://, unix://, redis+sentinel://HOST:PORT,HOST:PORT/NAME or redis+cluster://HOST:PORT"
)


@dataclass(frozen=True)
class Location:
    options: dict[str, Any]
    """For a connection to the primary."""
    fleet: str
    guides: list[Address]
    """The sentinels or cluster nodes to ask, starting with the last that answered."""
    service: str | None = None
    """The primary's name, under Sentinel."""
    guide_password: str | None = None

    @classmethod
    def of(cls, url: str) -> "Location":
        try:
            return cls._parse(url)
        except ValueError:
            raise FleetError(f"FLEETBUS_REDIS_URL must be a URL such as {_FORMS}.") from None

    @classmethod
    def _parse(cls, url: str) -> "Location":
        parts = urlsplit(url) if "+" in url.partition(":")[0] else None
        guides: list[Address] = []
        service = None
        if parts:
            scheme, _, kind = parts.scheme.partition("+")
            login, at, hosts = parts.netloc.rpartition("@")
            guides = [
                _address(host, {"sentinel": 26379, "cluster": 6379}.get(kind)) for host in hosts.split(",")
            ]
            service = unquote(parts.path.strip("/")) if kind == "sentinel" else None
            if service == "":
                raise ValueError
            url = f"{scheme}://{login}{at}primary?{parts.query}"
        options: dict[str, Any] = dict(parse_url(url))
        fleet, password = options.pop("fleet", "fleetbus"), options.pop("sentinel_password", None)
        if not re.fullmatch(r"[\w-]{1,64}", fleet):
            raise FleetError("The 'fleet' in FLEETBUS_REDIS_URL must be a name of letters, digits, _ and -.")
        return cls(options, fleet, guides, service, password)

    async def primary(self) -> Address:
        for guide in list(self.guides):
            try:
                async with asyncio.timeout(_ASKING_S), self._client(guide) as client:
                    if found := await self._ask(client, guide):
                        self.guides.sort(key=guide.__ne__)
                        return found
            except exceptions.AuthenticationError:
                raise
            except (exceptions.RedisError, TimeoutError):
                continue
        asked = (
            f"sentinel names a primary for '{self.service}'"
            if self.service
            else "cluster node names a primary"
        )
        raise exceptions.ConnectionError(f"no {asked}")

    async def _ask(self, client: Any, guide: Address) -> Address | None:
        if self.service:
            found = await client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.service)
            return (found[0], int(found[1])) if found else None
        slot = key_slot(self.fleet.encode())
        for first, last, (host, port, *_), *_ in await client.execute_command("CLUSTER", "SLOTS"):
            if first <= slot <= last:
                return host or guide[0], port
        return None

    def _client(self, guide: Address) -> Redis:
        tls = {name: value for name, value in self.options.items() if name.startswith("ssl_")}
        login = {name: self.options.get(name) for name in ("username", "password")}
        return Redis(
            host=guide[0],
            port=guide[1],
            ssl=self.options.get("connection_class") is SSLConnection,
            protocol=2,
            decode_responses=True,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=None,
            **tls,
            **({"password": self.guide_password} if self.service else login),
        )


def _address(host: str, default_port: int | None) -> Address:
    parts = urlsplit(f"//{host}")
    if not (parts.hostname and default_port):
        raise ValueError
    return parts.hostname, parts.port or default_port
