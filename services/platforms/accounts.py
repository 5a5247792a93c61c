"""Opens a bot account. Call these inside a running loop, and end with `aclose`."""

from collections.abc import Callable, Mapping
from functools import cached_property
from importlib import import_module

from schemas.charter import Charter
from schemas.errors import FleetError
from schemas.platforms import Account
from services.platforms.errors import Misconfigured
from services.platforms.model import Platform


class Accounts:
    """A worker's accounts. Each is opened at its first use, so one that is set up wrongly stops no other."""

    def __init__(self, local: Callable[[], Charter], environment: Mapping[str, str]) -> None:
        self._local, self._environment = local, environment
        self._opened: dict[str, Platform] = {}

    @cached_property
    def _accounts(self) -> dict[str, Account]:
        try:
            return self._local().platforms.accounts
        except FleetError as error:
            raise Misconfigured(f"This worker cannot use its own charter file. {error}", "charter") from None

    @property
    def keys(self) -> list[str]:
        return list(self._accounts)

    @cached_property
    def bots(self) -> set[str | None]:
        """Rocket.Chat does not mark a bot's messages."""
        return {each.address.get("user_id") for each in self._accounts.values()}

    def __getitem__(self, key: str) -> Platform:
        if key not in self._accounts:
            raise Misconfigured(
                f"This worker's own charter file had no account {key} at its start.", "absent"
            )
        if key not in self._opened:
            self._opened[key] = open_account(self._accounts[key], self._environment)
        return self._opened[key]

    async def aclose(self) -> None:
        for platform in self._opened.values():
            await platform.aclose()


def open_account(account: Account, environment: Mapping[str, str]) -> Platform:
    """The module that is named for its platform has a `connect`, which takes its address and its tokens."""
    if unset := [name for name in account.variables if not environment.get(name)]:
        advice = "Put it in .env beside the charter"
        raise Misconfigured(f"{unset[0]}, a token of {account.key}, is not set. {advice}.", "no_token")
    connect: Callable[..., Platform] = import_module(f"services.platforms.{account.platform}").connect
    return connect(**account.address, **{token: environment[name] for token, name in account.tokens.items()})
