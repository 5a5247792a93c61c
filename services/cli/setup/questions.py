"""What `init` asks. Each function gives a part of the charter, or raises what was wrong with an answer."""

from contextlib import suppress
from typing import Any

from schemas.charter import Charter
from schemas.errors import FleetError, suggestion
from schemas.mentions import handle
from services.cli.setup import files
from services.cli.setup.interview import Interview
from services.cli.terminal import warn

Draft = dict[str, Any]

_CHATS = ("rocketchat", "slack")
_STARTERS = [
    "support: replying to customers' questions and complaints; refunds",
    "tech: bugs, crashes and error messages in the product; outages",
]


def _refuse_unused(ask: Interview, given: str | None, sentence: str) -> None:
    """Someone who is asked may change their mind. A script has made a mistake."""
    if given and not ask.asks:
        raise FleetError(sentence)


def company(ask: Interview, given: str | None) -> Draft:
    return _checked(company=ask.text(given, "The company's name", Charter.model_fields["company"].default))


def timezone(ask: Interview, given: str | None) -> Draft:
    return _checked(timezone=ask.text(given, "Its time zone, such as Europe/Warsaw", "UTC"))


def admin(ask: Interview, given: str | None) -> Draft:
    name = ask.text(given, "Your name, as its first admin")
    return _checked(people={handle(name.split()[0]): {"name": name, "admin": True}}) if name else {}


def _checked(**part: Any) -> Draft:
    files.validated(part | _parsed(_STARTERS))
    return part


def departments(ask: Interview, given: list[str] | None) -> Draft:
    lines = [] if ask.is_retry else list(given or ())
    if ask.asks and not lines:
        warn("Now the departments, one a line, then an empty line. Put ; between the things one owns.")
        warn(f"  For example, {_STARTERS[1]}")
        for line in ask.lines("Department"):
            try:
                _parsed([*lines, line])
                lines.append(line)
            except FleetError as mistake:
                warn(f"  {mistake}")
    if not lines:
        warn("No department was named, so the charter starts with support and tech.")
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


def model(ask: Interview, draft: Draft, given: str | None, base_url: str | None) -> Draft:
    question = (
        "The agents' model, such as anthropic:claude-sonnet-5-5; with none, people staff the departments"
    )
    if (name := ask.text(given, question, "none")).lower() in ("none", ""):
        _refuse_unused(ask, base_url, "--base-url needs --model.")
        return draft
    if not base_url and (variable := _providers_variable(draft, name)):
        ask.secret(variable, f"Its API key, for {variable}")
        return _staffed(draft, model=name)
    url = ask.text(base_url, "Its server's address, such as http://127.0.0.1:11434/v1")
    if url:
        ask.secret("MODEL_API_KEY", "That server's key, if it has one")
    key = "MODEL_API_KEY" if url and "MODEL_API_KEY" in ask.secrets else ""
    return _staffed(draft, model=name, base_url=url, api_key_env=key)


def _providers_variable(draft: Draft, name: str) -> str | None:
    """None for a model that names no provider, and so needs a server of its own."""
    with suppress(FleetError):
        return next(iter(files.validated(_staffed(draft, model=name)).agents.values())).key_variable
    return None


def _staffed(draft: Draft, **keys: str) -> Draft:
    profiles = {name: {key: value for key, value in keys.items() if value} for name in draft["departments"]}
    files.validated(staffed := draft | {"profiles": profiles})
    return staffed


def chat(
    ask: Interview, draft: Draft, given: str | None, url: str | None, user_id: str | None, admin: str | None
) -> Draft:
    platform = ask.text(given, "Your chat: rocketchat, slack or none", "none").lower().replace(".", "")
    if platform == "none":
        _refuse_unused(
            ask, url or user_id or admin, "--chat-url, --chat-user-id and --admin-in-chat need --chat."
        )
        return draft
    if platform not in _CHATS:
        raise FleetError(f"There is no platform '{platform[:40]}'. {suggestion(platform, [*_CHATS, 'none'])}")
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
