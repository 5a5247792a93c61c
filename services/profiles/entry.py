"""Adds a profile to a charter's text. Only lines are inserted, so comments and layout stay."""

import json
import re
from itertools import takewhile
from textwrap import indent
from typing import Any

import yaml


def with_entry(content: bytes, name: str, entry: dict[str, Any]) -> bytes:
    """`content` is a valid charter. Its line ends are kept."""
    text = content.decode("utf-8-sig")
    root = yaml.compose(text, yaml.CSafeLoader)
    assert isinstance(root, yaml.MappingNode)
    section = next((value for key, value in root.value if key.value.strip().lower() == "profiles"), None)
    column = root.value[0][0].start_mark.column
    if section is None:
        text = _added(text, root, {"profiles": {name: entry}}, column)
    elif isinstance(section, yaml.MappingNode) and section.value:
        text = _added(text, section, {name: entry}, section.value[0][0].start_mark.column)
    else:
        start, end = section.start_mark.index, section.end_mark.index
        text = _inserted(text[:start] + text[end:], start, {name: entry}, column + 2)
    return text.encode()


def _added(text: str, mapping: yaml.MappingNode, data: dict[str, Any], column: int) -> str:
    if mapping.flow_style:
        at = text.index("{", mapping.start_mark.index) + 1
        return f"{text[:at]}{json.dumps(data, ensure_ascii=False)[1:-1]}, {text[at:]}"
    before = text[: mapping.end_mark.index]
    # Blank lines, and comments that are indented less, belong to what follows.
    spare = takewhile(
        re.compile(rf"\s*$| {{0,{column - 1}}}#" if column else r"\s*$").match, _last_first(before)
    )
    return _inserted(text, len(before) - sum(map(len, spare)) - 1, data, column)


def _last_first(text: str) -> list[str]:
    return text.splitlines(keepends=True)[::-1]


def _inserted(text: str, after: int, data: dict[str, Any], column: int) -> str:
    """Below the line that holds the position `after`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text += "" if text.endswith("\n") else newline
    at = text.index("\n", after) + 1
    lines = indent(yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=110), " " * column)
    return text[:at] + f"\n{lines}".replace("\n", newline) + text[at:]
