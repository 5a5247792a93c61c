"""How a conversation looks on a terminal. Only an agent's words are read as Markdown."""

from markdown_it import MarkdownIt
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.text import Text

from schemas.charter import Charter, Profile
from services.cli.terminal import plain
from services.desk.watching import Update

# With HTML on, words in angle brackets would vanish.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_OUTCOMES = {
    "error": "failed",
    "denied": "denied",
    "unknown": "outcome unknown",
    "repeat": "asked twice, run once",
}


def title(charter: Charter, to: str | None) -> Text:
    if to is None:
        who = Text(plain(f"The front desk of {charter.company}"), "bold")
    elif to in charter.groups or "," in to:
        who = Text(", ").join(_badge(charter, member) for member in charter.members_of(to))
    else:
        who = _badge(charter, to) if to in charter.agents else Text(plain(charter.label(to)), "bold")
    return Text.assemble(who, ("  /help lists commands. Ctrl-C stops a turn, and Ctrl-D leaves.\n", "dim"))


def line(charter: Charter, said: Update) -> RenderableType:
    if said["role"] == "agent":
        return Group(reply(charter, said["author"], said["text"]), "")
    if said["role"] == "person":
        return Text(plain(f"> {said['text']}\n"), "bold")
    return Text(plain(f"{said['text']}\n"), "yellow")


def reply(charter: Charter, agent: str, text: str) -> RenderableType:
    # A link shows its address, so that its words cannot disguise it.
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = _PARSER.parse(plain(text))
    return Group(_badge(charter, agent), markdown)


def tool(update: Update) -> Text:
    outcome = _OUTCOMES.get(update["state"])
    return Text(plain(f"✗ {update['tool']}: {outcome}" if outcome else f"✓ {update['tool']}"), "dim")


def _badge(charter: Charter, agent: str) -> Text:
    profile = charter.profiles.get(charter.profile_of(agent)) or Profile()
    name = f"{profile.emoji or ''} {charter.name_of(f'agent:{agent}')}".strip()
    return Text(plain(name), f"bold {profile.color or 'cyan'}")
