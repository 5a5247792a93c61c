"""Tests of one connection each. They change nothing, though a model's test costs a few tokens."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import replace

from redis.exceptions import RedisError

from bus.connection import explain
from bus.server import risks
from schemas.charter import Endpoint
from schemas.errors import FleetError
from schemas.events.tools import ToolSpec
from schemas.platforms import Account
from services.agent.prompt import Input, Prompt
from services.agent.providers import Provider
from services.cli.running.redis_program import redis_program
from services.cli.site import Site
from services.platforms.accounts import open_account
from services.platforms.checks import diagnose
from services.platforms.model import Check

_PATIENCE_S = 90
# A server that cannot take tools refuses the request, which is better found now.
_TOOL = ToolSpec(
    name="nothing", description="Do not call this.", parameters={"type": "object", "properties": {}}
)


async def checked(subject: str, probe: Awaitable[str]) -> Check:
    try:
        async with asyncio.timeout(_PATIENCE_S):
            return Check(subject, True, await probe)
    except FleetError as error:
        return Check(subject, False, str(error))
    except RedisError as error:
        return Check(subject, False, str(explain(error)))
    except TimeoutError:
        return Check(subject, False, f"No answer came in {_PATIENCE_S} s. Check its address.")


async def redis(site: Site) -> str:
    if not site.settings.redis_url:
        return f"The fleet runs its own: {await redis_program()}."
    async with site.bus() as bus:
        if found := await risks(bus.redis):
            raise FleetError(" ".join(found))
    return "It answers, and its settings keep every write."


async def model(endpoint: Endpoint, environment: Mapping[str, str]) -> str:
    async with aclosing(Provider(endpoint, environment.get(endpoint.key_variable or ""), 1)) as provider:
        await provider.ask(Prompt("This is a test of the connection.", [Input("Say OK.")], (_TOOL,)))
    return f"{endpoint.model} answers."


async def account(
    bot: Account, environment: Mapping[str, str], channels: Iterable[str] = (), people: Iterable[str] = ()
) -> list[Check]:
    try:
        async with aclosing(open_account(bot, environment)) as platform:
            found = await diagnose(platform, channels=channels, people=people)
    except FleetError as error:
        found = [Check("sign-in", False, str(error))]
    return [replace(check, subject=f"{bot.key} {check.subject}") for check in found]
