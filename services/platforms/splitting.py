"""Splits a long answer into messages that each stand on their own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_LONGEST_OPENING = 60


@dataclass(frozen=True)
class _Fence:
    """Offsets of a block of code and of its body, and the lines that open and close it."""

    start: int
    body_start: int
    body_end: int
    end: int
    opening: str
    closing: str


def split(markdown: str, limit: int, size: Callable[[str], int] = len) -> list[str]:
    """Pieces whose `size` is at most `limit`. The same text always gives the same pieces."""
    text = re.sub(r"\r\n?", "\n", markdown).rstrip()
    fences = list(_fences(text)) if len(text) > limit or size(text) > limit else []
    pieces, start = [], 0
    while start < len(text):
        piece, start = _next_piece(text, start, fences, limit, size)
        if piece.strip():
            pieces.append(piece)
    return pieces


def _next_piece(
    text: str, start: int, fences: list[_Fence], limit: int, size: Callable[[str], int]
) -> tuple[str, int]:
    window = limit
    while True:
        end = _cut(text, start, start + window, fences)
        piece = _standing_alone(text, start, end, fences)
        if (measured := size(piece)) <= limit or window == 1:
            return piece, end
        window = max(1, min(window, end - start) * limit // measured)


def _cut(text: str, start: int, end: int, fences: list[_Fence]) -> int:
    """The best place to stop at or before `end`."""
    if end >= len(text):
        return len(text)
    earliest = (start + end) // 2
    for fence in fences:
        if start < fence.start < end < fence.end:
            return fence.start
        if fence.start <= start and end < fence.end:
            return _cut_code(text, max(start, fence.body_start), end, fence)
        if earliest < fence.end <= end:
            earliest = fence.end - 1
    for mark in _BREAKS:
        if (found := text.rfind(mark, earliest, end)) >= 0:
            return found + len(mark)
    return end


def _cut_code(text: str, start: int, end: int, fence: _Fence) -> int:
    """After a whole line if possible, and never so that one side is left with no code."""
    if start + 2 >= fence.body_end:
        return fence.end
    end = max(start + 1, min(end, fence.body_end - 2))
    return text.rfind("\n", start, end) + 1 or end


def _standing_alone(text: str, start: int, end: int, fences: list[_Fence]) -> str:
    before = "".join(f"{fence.opening}\n" for fence in fences if fence.start < start < fence.end)
    after = "".join(f"\n{fence.closing}" for fence in fences if fence.start < end < fence.end)
    return before + text[start:end].lstrip("\n").rstrip("\n" if after else None) + after


def _fences(text: str) -> Iterator[_Fence]:
    lines = text.split("\n")
    offsets = [min(at, len(text)) for at in accumulate((len(line) + 1 for line in lines), initial=0)]
    for token in _BLOCKS.parse(text):
        if token.type == "fence" and token.map and len(lines[token.map[0]]) <= _LONGEST_OPENING:
            first, after = token.map
            body_lines = len(token.content.removesuffix("\n").split("\n")) if token.content else 0
            closing = re.sub(r"[^>\s]", " ", lines[first].partition(token.markup)[0]) + token.markup
            body = offsets[first + 1], offsets[min(first + 1 + body_lines, after)]
            yield _Fence(offsets[first], *body, offsets[after], closing + token.info, closing)
