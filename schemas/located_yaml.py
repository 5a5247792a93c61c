"""YAML read as people mean it, with the line that each value came from."""

import re
from typing import Any

import yaml

from schemas import limits

Path = tuple[str | int, ...]


class Mistake(Exception):
    def __init__(self, line: int, sentence: str) -> None:
        super().__init__(sentence)
        self.line = line


class Document:
    """Keys are lower-cased. Scalars stay text, so `no` and `007` mean what they say."""

    def __init__(self, content: bytes) -> None:
        self._lines: dict[Path, int] = {(): 1}
        self.spelling: dict[Path, str] = {}
        """Each key as it was written."""
        self.scalars: dict[Path, str] = {}
        try:
            root = yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            advice = "Indent with spaces, and put quotes around text that holds ':' or '#'"
            raise Mistake(line, f"this is not valid YAML ({error.problem}). {advice}.") from None
        except yaml.YAMLError:
            raise Mistake(1, "this is not UTF-8 text. Save the file as UTF-8.") from None
        except RecursionError:
            raise Mistake(1, f"values are nested more than {limits.CHARTER_DEPTH} deep.") from None
        self._values = 0
        self.data = self._read(root, ()) if root else None

    def line(self, path: Path) -> int:
        """The line of the value, or of the nearest thing around it."""
        while path not in self._lines:
            path = path[:-1]
        return self._lines[path]

    def _read(self, node: yaml.Node, path: Path) -> Any:
        line = self._lines.setdefault(path, node.start_mark.line + 1)
        self._values += 1
        if len(path) > limits.CHARTER_DEPTH:
            raise Mistake(line, f"values are nested more than {limits.CHARTER_DEPTH} deep.")
        if self._values > limits.CHARTER_VALUES:
            raise Mistake(line, f"the file expands to more than {limits.CHARTER_VALUES:,} values.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            items = (self._read(item, (*path, index)) for index, item in enumerate(node.value))
            return [item for item in items if item is not None]
        if node.tag.endswith(":null"):
            return None
        if re.search("[\ud800-\udfff]", node.value):
            raise Mistake(line, "this \\u escape is half a character. Type the character itself.")
        self.scalars[path] = node.value
        return node.value

    def _mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise Mistake(line, "a key must be plain text.")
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
                merged = source | merged
        return merged | own
