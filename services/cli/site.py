"""This machine's part in a fleet: its variables, its home folder and its way to Redis."""

import io
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from dotenv.parser import parse_stream
from redis.exceptions import ConnectionError as RedisConnectionError

from bus.client import connect
from bus.connection import persist
from bus.core import Bus
from schemas import limits
from schemas.charter import OPERATOR
from schemas.errors import FleetError
from schemas.settings import PREFIX, Settings
from schemas.text_file import read_text
from services.cli.home import Home
from services.desk.caller import Caller
from services.views import fleet_bus

_SHELL = dict(os.environ)


class Site:
    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self.settings = Settings.of(environment)
        self.home = Home(self.settings.home)

    @classmethod
    def load(cls, charter: Path | None = None) -> "Site":
        """The shell's variables, over those of the `.env` beside the charter."""
        shell = _SHELL | ({"FLEETBUS_FLEET": str(charter)} if charter else {})
        folder = Settings.of(shell).fleet.parent
        saved = _dotenv(folder / ".env")
        for name in saved.keys() & {"FLEETBUS_HOME", "FLEETBUS_FLEET"}:
            saved[name] = str(folder / Path(saved[name]).expanduser())
        site = cls(saved | shell)
        # Libraries look here for proxies, certificates and the hub's address.
        os.environ.update(site.environment)
        return site

    def reloaded(self) -> "Site":
        """With the secrets that `.env` holds now. A running fleet keeps its own settings."""
        fresh = _dotenv(self.settings.fleet.with_name(".env")) | _SHELL
        return Site(
            {name: value for name, value in fresh.items() if not name.startswith(PREFIX)}
            | {name: value for name, value in self.environment.items() if name.startswith(PREFIX)}
        )

    @property
    def redis_url(self) -> str:
        return (
            self.settings.redis_url.get_secret_value() if self.settings.redis_url else self.home.redis_url()
        )

    @property
    def operator_token(self) -> str:
        given = self.settings.token
        return given.get_secret_value().strip() if given else self.home.secret("token", "fb_")

    @property
    def webhook_secret(self) -> str:
        given = self.settings.webhook_secret
        return given.get_secret_value() if given else self.home.secret("webhook-secret", "")

    async def wait_for_redis(self) -> None:
        """For a process that is started together with its Redis."""
        async with connect(self.redis_url, 1) as redis:
            await persist(redis.ping)

    def unopened_bus(self) -> Bus:
        bus = fleet_bus(self.redis_url)
        bus.archive.root = self.home.archive
        return bus

    @asynccontextmanager
    async def bus(self) -> AsyncIterator[Bus]:
        async with AsyncExitStack() as stack:
            try:
                bus = await stack.enter_async_context(self.unopened_bus())
            except RedisConnectionError:
                if self.settings.redis_url:
                    raise
                advice = "Start it with `fleetbus up`, or set FLEETBUS_REDIS_URL"
                sentence = f"No fleet (and so no Redis) is running on {self.home.folder}. {advice}."
                raise FleetError(sentence, "unavailable") from None
            yield bus


@asynccontextmanager
async def calling_as(actor: str = OPERATOR) -> AsyncIterator[Caller]:
    """Whoever reaches Redis is trusted as the operator is, and so may act as anyone."""
    async with Site.load().bus() as bus:
        yield await Caller.of(bus, actor.lower())


def _dotenv(file: Path) -> dict[str, str]:
    # A folder of that name is a virtual environment.
    if not os.access(file, os.F_OK) or file.is_dir():
        return {}
    lines = list(parse_stream(io.StringIO(read_text(file, limits.CHARTER_BYTES))))
    if wrong := next((line.original for line in lines if line.error), None):
        # Its text starts with the blank lines before it.
        number = wrong.line + wrong.string.removesuffix(wrong.string.lstrip()).count("\n")
        raise FleetError(f"{file}:{number}: write this line as NAME=value, and close any quote.")
    return {line.key: line.value for line in lines if line.key and line.value}
