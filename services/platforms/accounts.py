"""Opens a bot account. Call these inside a running loop, and end with `aclose`."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import cached_property
from importlib.util import find_spec

from schemas.charter import Charter
from schemas.errors import FleetError
from schemas.platforms import AnyAccount, RocketChatAccount
from services.platforms.errors import Misconfigured
from services.platforms.model import Platform
from services.platforms.rocketchat.adapter import RocketChat
from services.platforms.sockets import SILENCE_S


class Accounts:
    """A worker's accounts. Each is opened at its first use, so one that is set up wrongly stops no other."""

    def __init__(self, local: Callable[[], Charter], environment: Mapping[str, str]) -> None:
        self._local, self._environment = local, environment
        self._opened: dict[str, Platform] = {}

    @cached_property
    def _accounts(self) -> dict[str, AnyAccount]:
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
        return {each.user_id for each in self._accounts.values() if isinstance(each, RocketChatAccount)}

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


@asynccontextmanager
async def open_accounts(local: Charter, environment: Mapping[str, str]) -> AsyncIterator[dict[str, Platform]]:
    """Every account in a charter that was read from its file, by key. Nothing is called yet."""
    async with aclosing(Accounts(lambda: local, environment)) as accounts:
        yield {key: accounts[key] for key in accounts.keys}


def open_account(account: AnyAccount, environment: Mapping[str, str]) -> Platform:
    if unset := [name for name in account.variables if not environment.get(name)]:
        advice = "Put it in .env beside the charter"
        raise Misconfigured(f"{unset[0]}, a token of {account.key}, is not set. {advice}.", "no_token")
    if isinstance(account, RocketChatAccount):
        return open_rocketchat(account.url or "", account.user_id or "", environment[account.token_env])
    return open_slack(environment[account.token_env], environment[account.app_token_env], account.url)


def open_rocketchat(url: str, user_id: str, token: str, *, silence_s: float = SILENCE_S) -> Platform:
    return RocketChat(url, user_id, token, silence_s)


def open_slack(
    bot_token: str, app_token: str, url: str | None = None, *, silence_s: float = SILENCE_S
) -> Platform:
    if find_spec("slack_sdk") is None:
        raise FleetError("Slack needs an extra package. Run: pip install 'fleetbus[slack]'")
    from services.platforms.slack.adapter import Slack

    return Slack(bot_token, app_token, url, silence_s)
