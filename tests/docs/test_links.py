import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, inline, tokens


def anchors(page):
    """As GitHub makes them."""
    found = []
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            found.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    repeats = (f"{name}-{number}" for name in found for number in range(1, found.count(name)))
    return {*found, *repeats}


def resolves(page, link):
    parts = urlsplit(link)
    target = (ROOT / page).parent / unquote(parts.path) if parts.path else ROOT / page
    return target.exists() and (not parts.fragment or unquote(parts.fragment) in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_links_within_the_project_resolve(page):
    links = [each.attrs.get("href") or each.attrs["src"] for each in inline(page, "link_open", "image")]

    assert [link for link in links if not urlsplit(link).scheme and not resolves(page, link)] == []
