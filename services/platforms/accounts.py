"""Opens a bot account. Call these inside a running loop, and end with `aclose`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from importlib.util import find_spec

from schemas.charter import Charter
from schemas.errors import FleetError
from schemas.platforms import AnyAccount, RocketChatAccount
from services.platforms.errors import Misconfigured
from services.platforms.model import Platform
from services.platforms.rocketchat.adapter import RocketChat
from services.platforms.sockets import SILENCE_S


@asynccontextmanager
async def open_accounts(local: Charter, environment: Mapping[str, str]) -> AsyncIterator[dict[str, Platform]]:
    """Every account in a charter that was read from its file, by key. Nothing is called yet."""
    async with AsyncExitStack() as opened:
        yield {
            key: await opened.enter_async_context(aclosing(open_account(account, environment)))
            for key, account in local.platforms.accounts.items()
        }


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
