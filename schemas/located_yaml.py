"""YAML read as people mean it, with the line that each value came from."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import yaml
from yaml.reader import ReaderError

from schemas import limits

Path = tuple[str | int, ...]

_compose: Callable[[str, Any], yaml.Node | None] = yaml.compose


class Mistake(Exception):
    def __init__(self, line: int, sentence: str) -> None:
        super().__init__(sentence)
        self.line = line


def _text(content: bytes) -> str:
    """What looks the same in an editor is made the same."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Mistake(line, "this is not UTF-8 text. Save the file as UTF-8.") from None
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _check_size(line: int, depth: int, values: int, chars: int = 0) -> None:
    if depth > limits.CHARTER_DEPTH:
        raise Mistake(line, f"values are nested more than {limits.CHARTER_DEPTH} deep.")
    if values > limits.CHARTER_VALUES:
        raise Mistake(line, f"the file expands to more than {limits.CHARTER_VALUES:,} keys and values.")
    if chars > limits.CHARTER_CHARS:
        raise Mistake(line, f"the file expands to more than {limits.CHARTER_CHARS:,} characters.")


def _measure(text: str) -> None:
    """With the parser in C, since the one that explains mistakes would take seconds to reach a limit."""
    depth = values = 0
    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, yaml.CSafeLoader):
            if isinstance(event, yaml.NodeEvent) and event.start_mark:
                _check_size(event.start_mark.line + 1, depth, values := values + 1)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)


def _parse(text: str) -> yaml.Node | None:
    _measure(text)
    with suppress(yaml.YAMLError, UnicodeError):
        return _compose(text, yaml.CSafeLoader)
    try:
        # Much slower, but it says what is wrong.
        return _compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "Indent with spaces, and put quotes around text that holds ':' or '#'"
        if text.lstrip().startswith("```"):
            advice = "Delete the lines that start with ```"
        raise Mistake(line, f"this is not valid YAML ({error.problem}). {advice}.") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Mistake(line, f"there is a control character (U+{error.character:04X}). Delete it.") from None
    except (ValueError, OverflowError):
        raise Mistake(1, "a \\U escape in this file names no character. Type the character itself.") from None
    except RecursionError:
        raise Mistake(1, f"values are nested more than {limits.CHARTER_DEPTH} deep.") from None


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and (node.tag.endswith(":null") or not node.value.strip())


class Document:
    """Keys are lower-cased. Scalars stay text, so `no` and `007` mean what they say."""

    def __init__(self, content: bytes) -> None:
        self._lines: dict[Path, int] = {(): 1}
        self.spelling: dict[Path, str] = {}
        """Each key as it was written."""
        self.scalars: dict[Path, str] = {}
        root = _parse(_text(content))
        self._values = self._chars = 0
        self.data = self._read(root, ()) if root else None

    def line(self, path: Path) -> int:
        """The line of the value, or of the nearest thing around it."""
        while path not in self._lines:
            path = path[:-1]
        return self._lines[path]

    def _count(self, node: yaml.Node, path: Path) -> None:
        """An alias counts as all that it stands for."""
        self._values += 1
        self._chars += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        _check_size(self.line(path), len(path), self._values, self._chars)

    def _read(self, node: yaml.Node, path: Path) -> Any:
        line = self._lines.setdefault(path, node.start_mark.line + 1)
        self._count(node, path)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return self._sequence(node, path)
        if _is_blank(node):
            return None
        if re.search("[\ud800-\udfff]", node.value):
            raise Mistake(line, "this \\u escape is half a character. Type the character itself.")
        self.scalars[path] = node.value
        return node.value

    def _sequence(self, node: yaml.SequenceNode, path: Path) -> list[Any]:
        items: list[Any] = []
        for item in node.value:
            if _is_blank(item):
                self._count(item, path)
            else:
                items.append(self._read(item, (*path, len(items))))
        return items

    def _mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise Mistake(line, "a key must be plain text.")
            self._count(key_node, path)
            key = key_node.value.strip().lower()
            if key in own:
                first = self._lines[*path, key]
                raise Mistake(line, f"'{key}' is a duplicate of the key on line {first}. Keep one of them.")
            self._lines[*path, key] = line
            self.spelling[*path, key] = key_node.value.strip()
            value = self._read(value_node, (*path, key))
            if key != "<<":
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise Mistake(line, "'<<' must name an anchor that holds keys.")
                merged |= {name: each for name, each in source.items() if name not in merged}
        return merged | own
