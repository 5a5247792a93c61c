"""Who a text calls on with `@name`."""

import re
from collections.abc import Iterable, Mapping

from schemas.charter import Charter

# Code, quoted lines and quoted phrases are someone else's words.
_NOT_SPEECH = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|`[^`\n]*`|^[ ]*>[^\n]*|\"[^\"\n]{0,500}\"|“[^”\n]{0,500}”",
    re.DOTALL | re.MULTILINE,
)
_MENTION = re.compile(r"(?<![\w.+/@=-])@(\w[\w-]{0,63})(?![\w@-]|\.\w)")


def mentioned(text: str, names: Mapping[str, str]) -> tuple[str, ...]:
    """What each mention stands for, in order and once. A space in a name is typed as a hyphen."""
    if "@" not in text:
        return ()
    handles = {handle(name): meaning for name, meaning in names.items()}
    found = (word.lower() for word in _MENTION.findall(_NOT_SPEECH.sub(" ", text)))
    return tuple(dict.fromkeys(handles[word] for word in found if word in handles))


def mentioned_agents(text: str, charter: Charter, among: Iterable[str] | None = None) -> tuple[str, ...]:
    if "@" not in text:
        return ()
    agents = [agent for agent in (charter.agents if among is None else among) if agent in charter.agents]
    names = {charter.agents[agent].name or agent: agent for agent in agents}
    names |= {charter.profile_of(agent): agent for agent in agents}
    return mentioned(text, names | {agent: agent for agent in agents})


def handle(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name.lower())
