from functools import partial
from typing import Annotated, Any

import typer

from schemas.errors import FleetError
from services.cli.setup import files, probes, questions
from services.cli.setup.interview import Interview
from services.cli.setup.questions import Draft
from services.cli.site import Site
from services.cli.terminal import command, say
from services.platforms.model import Check
from services.views.guests import people_on


def _flag(summary: str) -> Any:
    return typer.Option(help=summary, show_default=False)


@command
async def init(
    company: Annotated[str | None, _flag("The company's name.")] = None,
    timezone: Annotated[str | None, _flag("Such as Europe/Warsaw.")] = None,
    admin: Annotated[str | None, _flag("The first admin's name.")] = None,
    department: Annotated[list[str] | None, _flag("'NAME: what it owns; what else', once for each.")] = None,
    model: Annotated[str | None, _flag("PROVIDER:NAME. Its key is read from the environment.")] = None,
    base_url: Annotated[str | None, _flag("An OpenAI-compatible server. Its key is MODEL_API_KEY.")] = None,
    chat: Annotated[str | None, _flag("rocketchat or slack. Tokens are read from the environment.")] = None,
    chat_url: Annotated[str | None, _flag("Rocket.Chat's address.")] = None,
    chat_user_id: Annotated[str | None, _flag("The Rocket.Chat bot's user id.")] = None,
    admin_in_chat: Annotated[str | None, _flag("The admin's user name, or Slack member id.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing: take flags and defaults.")] = False,
    test: Annotated[bool, typer.Option(help="Test the model and the chat account.")] = True,
) -> None:
    site = Site.load()
    if (file := site.settings.fleet).exists():
        raise FleetError(f"{file} exists already. Edit it, or set FLEETBUS_FLEET to a new file.", "conflict")
    ask = Interview(site.environment, asks=not yes, tests=test)
    draft = await ask.settle(lambda: questions.company(ask, company))
    draft |= await ask.settle(lambda: questions.timezone(ask, timezone))
    draft |= await ask.settle(lambda: questions.admin(ask, admin))
    draft |= await ask.settle(lambda: questions.departments(ask, department))
    staffed = await ask.settle(
        lambda: questions.model(ask, draft, model, base_url), partial(_test_model, ask)
    )
    whole = await ask.settle(
        lambda: questions.chat(ask, staffed, chat, chat_url, chat_user_id, admin_in_chat),
        partial(_test_chat, ask),
    )
    home = files.home_apart(site)
    files.write(file, whole, ask.secrets | home)
    say(
        f"Wrote {file}."
        + (" Its secrets are in .env beside it: keep that out of git." if ask.secrets else "")
    )
    if home:
        say(f"Another fleet has its data in {site.home.folder}, so .env gives this one a FLEETBUS_HOME.")
    say("Add your colleagues under `people`, and to their departments' `members`. Then run: fleetbus up")


async def _test_model(ask: Interview, draft: Draft) -> list[Check]:
    endpoints = {each for profile in files.validated(draft).agents.values() for each in profile.endpoints}
    return [await probes.checked("model", probes.model(each, ask.environment)) for each in endpoints]


async def _test_chat(ask: Interview, draft: Draft) -> list[Check]:
    charter = files.validated(draft)
    for account in charter.platforms.accounts.values():
        people = people_on(charter, account.platform).values()
        return await probes.account(account, ask.environment, people=people)
    return []
