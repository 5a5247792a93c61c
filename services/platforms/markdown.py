"""Rewrites Markdown in the smaller markup that both platforms share: `*bold*`, `_italic_`, no tables."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile, zip_longest

from markdown_it import MarkdownIt
from markdown_it.token import Token

from services.platforms.text import well_formed

ZERO_WIDTH_SPACE = "\u200b"
FENCE = "```"

_DEEPEST = 20
_MOST_UNCLOSED_BRACKETS = 30
_MOST_COLUMNS = 50

# A link's definition may land in another message than its use, so both stay as they were written.
PARSER = MarkdownIt("js-default", {"maxNesting": _DEEPEST + 1}).disable("reference")

_MARKS = {"strong": "*", "em": "_", "s": "~"}
_LINKABLE = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
_LIKE_AN_ADDRESS = re.compile(r"://|\w\.[^\W\d]{2}")
_WIDEST_PADDING = 40


@dataclass(frozen=True)
class Dialect:
    prose: Callable[[str], str]
    code: Callable[[str], str]
    link: Callable[[str, str], str]
    """From a web address and a label, neither yet escaped."""
    bullet: str
    names_languages: bool


def rewrite(markdown: str, dialect: Dialect) -> str:
    markdown = well_formed(markdown)
    tokens = [] if _is_costly(markdown) else PARSER.parse(markdown)
    # The parser drops what is nested too deeply, and markup with nothing in it leaves nothing.
    too_deep = any(token.level >= _DEEPEST for token in tokens)
    return ("" if too_deep else _blocks(tokens, dialect)) or _unfenced(dialect.prose(markdown.strip()))


def _is_costly(markdown: str) -> bool:
    """Such text would take the parser seconds, so it is posted as it was written."""
    unclosed = max(accumulate(1 if each == "[" else -1 for each in re.findall(r"[][]", markdown)), default=0)
    columns = max(line.count("|") for line in markdown.split("\n"))
    return unclosed > _MOST_UNCLOSED_BRACKETS or columns > _MOST_COLUMNS


def _blocks(tokens: Sequence[Token], dialect: Dialect) -> str:
    """The parser's tokens are flat: each opens a block, closes one, or is a leaf."""
    opened: list[Token] = []
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token.nesting == 1:
            opened.append(token)
            parts.append([])
        elif token.nesting == -1:
            inner = parts.pop()
            parts[-1].append(_container(opened.pop(), inner, dialect))
        else:
            parts[-1].append(_leaf(token, opened[-1].tag if opened else "", dialect))
    return "\n\n".join(filter(None, parts[0]))


def _leaf(token: Token, within: str, dialect: Dialect) -> str:
    if token.type == "hr":
        return "———"
    if token.type != "inline":
        language = re.split(r"[^A-Za-z0-9_.-]", token.info.strip())[0] if dialect.names_languages else ""
        return _fenced(token.content, dialect, language)
    if within in ("th", "td"):
        return _plain(token.children or []).replace("\t", " ").replace("\n", " ")
    return _unfenced(_inline(token.children or [], dialect, in_bold=within.startswith("h")))


def _container(token: Token, parts: list[str], dialect: Dialect) -> str:
    match token.type.removesuffix("_open"):
        case "heading":
            return f"*{parts[0]}*" if parts[0] else ""
        case "blockquote":
            return _prefixed("\n".join(parts), "> ", "> ")
        case "list_item":
            marker = f"{token.info}. " if token.info else f"{dialect.bullet} "
            return _prefixed("\n".join(parts), marker, "    ")
        case "tr":
            return "\t".join(parts)
        case "table":
            return _fenced(_aligned("\n".join(parts)), dialect)
        case _:
            return "\n".join(parts)


def _prefixed(text: str, first: str, later: str) -> str:
    """A fence counts only at the start of its line."""
    if FENCE in text:
        return f"{first.strip()}\n{text}" if text.startswith(FENCE) else first + text
    return first + text.replace("\n", f"\n{later}")


def _aligned(table: str) -> str:
    rows = [row.split("\t") for row in table.split("\n")]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _fenced(code: str, dialect: Dialect, language: str = "") -> str:
    code = _unfenced(dialect.code(code.strip("\n")))
    return f"{FENCE}{language}\n{code}\n{FENCE}" if code.strip() else ""


def _unfenced(text: str) -> str:
    """Only `_fenced` opens and closes code."""
    return re.sub("``(?=`)", f"``{ZERO_WIDTH_SPACE}", text)


def _inline(tokens: Sequence[Token], dialect: Dialect, *, in_bold: bool) -> str:
    parts = []
    remaining = iter(tokens)
    for token in remaining:
        if token.type == "link_open":
            label = list(takewhile(lambda inner: inner.type != "link_close", remaining))
            parts.append(_link(str(token.attrs["href"]), _plain(label), dialect))
        elif token.type == "image":
            # A chat client would fetch an image unasked, which tells its host who read the message.
            parts.append(_link(str(token.attrs["src"]), token.content, dialect))
        elif token.type == "code_inline":
            parts.append(f"`{dialect.code(token.content)}`")
        elif token.tag in _MARKS:
            parts.append("" if in_bold and token.tag == "strong" else _MARKS[token.tag])
        else:
            parts.append("\n" if token.tag == "br" else dialect.prose(token.content))
    return "".join(parts)


def _plain(tokens: Sequence[Token]) -> str:
    """Text with no markup, where a link is followed by its address."""
    parts, address = [], ""
    for token in tokens:
        if token.type == "link_open":
            address = "" if token.markup == "autolink" else f" ({token.attrs['href']})"
        parts.append(address if token.type == "link_close" else " " if token.tag == "br" else token.content)
    return "".join(parts)


def _link(address: str, label: str, dialect: Dialect) -> str:
    if not label.strip() or label == address:
        return dialect.prose(address)
    # A label that reads like an address could pass for where the link leads.
    if not _LINKABLE.match(address) or _LIKE_AN_ADDRESS.search(label):
        return dialect.prose(f"{label} ({address})")
    return dialect.link(address, " ".join(label.split()))
