"""The manual's pages, parsed as Markdown."""

from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [str(page.relative_to(ROOT)) for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def blocks(page, *languages):
    return [each.content for each in tokens(page) if each.type == "fence" and each.info in languages]


def inline(page, *types):
    return [child for each in tokens(page) for child in each.children or () if child.type in types]
