import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict

from schemas.charter import Charter
from schemas.charter_file import is_web_address, load_charter
from schemas.errors import FleetError
from schemas.platforms import Account
from services.cli.setup import probes
from services.cli.setup.probes import checked
from services.cli.setup.tool_probes import tool_checks
from services.cli.site import Site
from services.cli.terminal import Json, command, say, show
from services.encoding.model_files import chosen_folder
from services.platforms.model import Check
from services.profiles.folder import ProfileFolder
from services.views.guests import allowlist, people_on


@command
async def doctor(as_json: Json = False) -> None:
    found = []
    async for check in _checks(Site.load()):
        found.append(check)
        if not as_json:
            say(f"{'ok ' if check.ok else 'FIX'}  {check.subject}: {check.detail}")
    failed = [check.subject for check in found if not check.ok]
    if as_json:
        show({"ok": not failed, "checks": [asdict(check) for check in found]}, as_json, "")
    if failed:
        raise FleetError(f"To be fixed: {', '.join(failed)}.")


async def _checks(site: Site) -> AsyncIterator[Check]:
    yield await checked("redis", probes.redis(site))
    try:
        charter = load_charter(site.settings.fleet)
    except FleetError as error:
        yield Check("charter", False, str(error))
        return
    yield Check("charter", True, f"{site.settings.fleet} is valid.")
    yield await checked("encoder", _encoder(site, charter))
    profiles = charter.serving
    endpoints = {
        endpoint: name for name, profile in reversed(profiles.items()) for endpoint in profile.endpoints
    }
    for endpoint, name in reversed(endpoints.items()):
        yield await checked(f"model of {name}", probes.model(endpoint, site.environment))
    for name in profiles:
        yield await checked(f"profile {name}", _folder(ProfileFolder(site.settings.fleet, name)))
    for name, department in charter.departments.items():
        if variable := department.notification_webhook_env:
            is_set = is_web_address(site.environment.get(variable, "").strip())
            detail = f"{variable} holds a URL." if is_set else f"Set {variable} to its URL, in .env."
            yield Check(f"webhook of {name}", is_set, detail)
    for account in charter.platforms.accounts.values():
        for check in await probes.account(account, site.environment, *_needs(charter, account)):
            yield check
    async for check in tool_checks(site, charter):
        yield check


async def _encoder(site: Site, charter: Charter) -> str:
    return f"Its files are in {await asyncio.to_thread(chosen_folder, site.settings, charter.router)}."


async def _folder(folder: ProfileFolder) -> str:
    return f"{'SOUL.md' if folder.soul() else 'No SOUL.md'}, and {len(folder.skills())} skills."


def _needs(charter: Charter, account: Account) -> tuple[list[str], list[str]]:
    """The channels that an account must be in, and the people whom it must find."""
    platform, accounts = account.platform, charter.platforms.on(account.platform)
    own = {each.profile: each for each in accounts}
    general = own.get(None, accounts[0])
    named = {name: each.channel for name, each in charter.departments.items()}
    named |= {name: each.channel for name, each in charter.groups.items()}
    places = [
        channel
        for name, channel in named.items()
        if channel and (own.get(name) or own.get(charter.profile_of(name), general)) is account
    ]
    people = people_on(charter, platform).values() if account is general else ()
    prefix = f"{platform}:"
    channels = [place.removeprefix(prefix) for place in places if place.startswith(prefix)]
    return list(dict.fromkeys(channels)), list(dict.fromkeys([*allowlist(charter, account), *people]))
