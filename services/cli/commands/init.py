from typing import Annotated, Any

import typer

from schemas.charter import Charter
from schemas.errors import FleetError, suggestion
from schemas.mentions import handle
from schemas.platforms import PLATFORMS
from services.cli.setup import files, probes
from services.cli.setup.interview import Interview
from services.cli.site import Site
from services.cli.terminal import command, say, warn
from services.platforms.model import Check

Draft = dict[str, Any]

_STARTERS = [
    "support: replying to customers' questions and complaints; refunds",
    "tech: bugs, crashes and error messages in the product; outages",
]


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

    async def no_test(_: Draft) -> list[Check]:
        return []

    async def test_model(draft: Draft) -> list[Check]:
        endpoints = {each for profile in files.validated(draft).agents.values() for each in profile.endpoints}
        return [await probes.checked("model", probes.model(each, ask.environment)) for each in endpoints]

    async def test_chat(draft: Draft) -> list[Check]:
        charter = files.validated(draft)
        for account in charter.platforms.accounts.values():
            people = filter(None, (getattr(each, account.platform) for each in charter.people.values()))
            return await probes.account(account, ask.environment, people=people)
        return []

    firm = await ask.settle(lambda: _company(ask, company, timezone, admin), no_test)
    owners = await ask.settle(lambda: firm | _departments(ask, department), no_test)
    staffed = await ask.settle(lambda: _model(ask, owners, model, base_url), test_model)
    whole = await ask.settle(
        lambda: _chat(ask, staffed, chat, chat_url, chat_user_id, admin_in_chat), test_chat
    )
    files.write(file, whole, ask.secrets)
    say(
        f"Wrote {file}"
        + (", and its secrets to .env beside it. Keep .env out of git." if ask.secrets else ".")
    )
    say("Add your colleagues under `people`, and to their departments' `members`. Then run: fleetbus up")


def _refuse_unused(ask: Interview, given: str | None, sentence: str) -> None:
    """Someone who is asked may change their mind. A script has made a mistake."""
    if given and not ask.asks:
        raise FleetError(sentence)


def _company(ask: Interview, company: str | None, timezone: str | None, admin: str | None) -> Draft:
    draft: Draft = {
        "company": ask.text(company, "The company's name", Charter.model_fields["company"].default),
        "timezone": ask.text(timezone, "Its time zone, such as Europe/Warsaw", "UTC"),
    }
    if name := ask.text(admin, "Your name, as its first admin"):
        draft["people"] = {handle(name.split()[0]): {"name": name, "admin": True}}
    files.validated(draft | _parsed(_STARTERS))
    return draft


def _departments(ask: Interview, given: list[str] | None) -> Draft:
    lines = [] if ask.is_retry else list(given or ())
    if ask.asks and not lines:
        warn(f"Now the departments, one a line, and an empty line at the end. For example:\n  {_STARTERS[1]}")
        while line := ask.text(None, "Department"):
            try:
                _parsed([*lines, line])
                lines.append(line)
            except FleetError as mistake:
                warn(f"  {mistake}")
    return _parsed(lines or _STARTERS)


def _parsed(lines: list[str]) -> Draft:
    departments: Draft = {}
    for line in lines:
        name, _, owned = line.partition(":")
        if not (owns := [each.strip() for each in owned.split(";") if each.strip()]):
            raise FleetError(f"Say what '{name[:64]}' owns, as in: {_STARTERS[1]}")
        departments.setdefault(name.strip().lower(), {"owns": []})["owns"] += owns
    files.validated(draft := {"departments": departments})
    return draft


def _model(ask: Interview, draft: Draft, model: str | None, base_url: str | None) -> Draft:
    question = (
        "The agents' model, such as anthropic:claude-sonnet-5-5 (with none, people staff the departments)"
    )
    if not (name := ask.text(model, question)):
        _refuse_unused(ask, base_url, "--base-url needs --model.")
        return draft
    profile = {"model": name}
    if url := ask.text(
        base_url, "Its server's address, if it is your own, such as http://127.0.0.1:11434/v1"
    ):
        ask.secret("MODEL_API_KEY", "That server's key, if it has one")
        profile |= {"base_url": url} | (
            {"api_key_env": "MODEL_API_KEY"} if "MODEL_API_KEY" in ask.secrets else {}
        )
    draft = draft | {"profiles": {department: dict(profile) for department in draft["departments"]}}
    variable = next(iter(files.validated(draft).agents.values())).key_variable
    if variable and not url:
        ask.secret(variable, f"Its API key, for {variable}")
    return draft


def _chat(
    ask: Interview, draft: Draft, chat: str | None, url: str | None, user_id: str | None, admin: str | None
) -> Draft:
    platform = ask.text(chat, "Your chat: rocketchat, slack or none", "none").lower().replace(".", "")
    if platform == "none":
        _refuse_unused(
            ask, url or user_id or admin, "--chat-url, --chat-user-id and --admin-in-chat need --chat."
        )
        return draft
    if platform not in PLATFORMS:
        raise FleetError(
            f"There is no platform '{platform[:40]}'. {suggestion(platform, [*PLATFORMS, 'none'])}"
        )
    if platform == "rocketchat":
        account = {"url": ask.text(url, "Its address"), "user_id": ask.text(user_id, "The bot's user id")}
    else:
        account = {"token_env": "SLACK_BOT_TOKEN"} | ({"url": url} if url else {})
    draft = draft | {"platforms": {platform: account}}
    for variable in files.validated(draft).platforms.variables:
        ask.secret(variable, f"The token for {variable}")
    question = (
        "Your user name there"
        if platform == "rocketchat"
        else "Your Slack member id (under ⋮ in your profile)"
    )
    if "people" not in draft:
        _refuse_unused(ask, admin, "--admin-in-chat needs --admin.")
    for person, entry in draft.get("people", {}).items():
        if known_as := ask.text(admin, question):
            draft["people"] = {person: entry | {platform: known_as.lstrip("@")}}
    return draft
