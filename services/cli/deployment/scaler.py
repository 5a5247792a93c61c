"""How KEDA reaches the fleet's Redis."""

from dataclasses import dataclass

from redis.asyncio.connection import SSLConnection

from bus.keys import Keys
from bus.location import Location
from schemas.errors import FleetError


@dataclass(frozen=True)
class Scaler:
    type: str
    keys: Keys
    metadata: dict[str, str]
    secrets: dict[str, str]

    @classmethod
    def of(cls, url: str) -> "Scaler":
        location = Location.of(url)
        options = location.options
        if "path" in options or options.get("host") in ("localhost", "127.0.0.1", "::1"):
            advice = "Give its address on the network, or unset it to get a Redis in the deployment"
            raise FleetError(f"No container can reach the Redis in FLEETBUS_REDIS_URL. {advice}.")
        servers = location.guides or [(options["host"], options.get("port", 6379))]
        metadata = {
            "databaseIndex": str(options.get("db", 0)),
            "enableTLS": str(options.get("connection_class") is SSLConnection).lower(),
        } | ({"sentinelMaster": location.service} if location.service else {})
        secrets = {
            "addresses": ",".join(
                f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in servers
            ),
            "username": options.get("username"),
            "password": options.get("password"),
            "sentinelPassword": location.guide_password,
        }
        kind = "redis-sentinel" if location.service else "redis-cluster" if location.guides else "redis"
        given = {name: value for name, value in secrets.items() if value}
        return cls(f"{kind}-streams", Keys(location.fleet), metadata, given)
