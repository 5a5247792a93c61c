"""A page, and the passages in which it is searched."""

import re
import unicodedata
from dataclasses import dataclass

PASSAGE_CHARS = 1000
"""About what the encoder reads of one text."""
_BREAKS = ("\n\n", "\n", ". ", " ")


@dataclass(frozen=True, slots=True)
class Page:
    name: str
    """A file's path within the folder, or an article's id."""
    title: str
    text: str
    project: str = ""
    url: str = ""

    @property
    def source(self) -> str:
        return f"[{self.name}]({self.url}), {self.title}" if self.url else self.name


def tidy(text: str) -> str:
    """What looks the same in an editor is made the same."""
    lines = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").splitlines()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip()


def passages(text: str) -> list[str]:
    """Each section starts a passage, unless the last has hardly begun."""
    sections = [""]
    for part in re.split(r"(?m)^(?=#{1,6} )", text):
        if len(sections[-1]) < PASSAGE_CHARS // 5:
            sections[-1] += part
        else:
            sections.append(part)
    return [piece for section in sections for each in _pieces(section) if (piece := each.strip())]


def _pieces(text: str) -> list[str]:
    pieces, start = [], 0
    while len(text) - start > PASSAGE_CHARS:
        limit = start + PASSAGE_CHARS
        breaks = (text.rfind(mark, start + PASSAGE_CHARS // 2, limit) for mark in _BREAKS)
        end = next((at + 1 for at in breaks if at >= 0), limit)
        pieces.append(text[start:end])
        start = end
    return [*pieces, text[start:]]
