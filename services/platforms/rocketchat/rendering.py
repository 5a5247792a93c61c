"""Text for Rocket.Chat that pings nobody and quotes nothing."""

import re

from services.platforms.markdown import FENCE, ZERO_WIDTH_SPACE, Dialect, rewrite

_DIALECT = Dialect(
    prose=str,
    code=str,
    link=lambda address, label: "[{}]({})".format(
        label.replace("[", "(").replace("]", ")"), address.replace("(", "%28").replace(")", "%29")
    ),
    bullet="-",
    names_languages=True,
)

_WHOLE_ROOM = re.compile(r"(?<=@)(?=(?:all|here)(?![a-z0-9]))", re.IGNORECASE | re.ASCII)
# The server quotes the message behind any link with this key, if the bot may read it, to whoever is there.
_PERMALINK = re.compile(r"(?<=[?&;])(?=(?:m|%6d)(?:s|%73)(?:g|%67)=)", re.IGNORECASE)
# A name may be a whole team's. An e-mail address is no mention.
_MENTION_OR_IMAGE = re.compile(r"(?<=@)(?<![A-Za-z0-9]@)(?=[^\s\u200b])|(?<=!)(?=\[)")
_WEB_ADDRESS = re.compile(r"https?://\S+")
_CODE = re.compile(rf"(^{FENCE}[^\n]*\n.*?\n{FENCE}$)", re.MULTILINE | re.DOTALL)


def render(markdown: str) -> str:
    # Defusing comes last, because rewriting turns `&#64;` into `@`.
    parts = _CODE.split(rewrite(markdown, _DIALECT))
    return "".join(_defuse_code(part) if index % 2 else defuse(part) for index, part in enumerate(parts))


def defuse(text: str) -> str:
    text = _WEB_ADDRESS.sub(lambda address: address[0].replace("@", "%40"), text)
    return _MENTION_OR_IMAGE.sub(ZERO_WIDTH_SPACE, _defuse_code(text))


def _defuse_code(code: str) -> str:
    """People copy code, so `@property` stays as it is."""
    return _PERMALINK.sub(ZERO_WIDTH_SPACE, _WHOLE_ROOM.sub(ZERO_WIDTH_SPACE, code))
