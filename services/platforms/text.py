"""Small rules for text that hold on every platform."""

import re

from services.platforms.errors import Refused

TOPIC_CHARS = 250


def units(text: str) -> int:
    """Length as JavaScript counts it: most emoji are two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def well_formed(text: str) -> str:
    """JSON can carry half of an emoji, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", well_formed(text)).strip()


def plain_name(name: str) -> str:
    """A name that its owner chose, with nothing in it that could pass for the text around it."""
    return one_line(re.sub(r"[^\w .,'()-]", " ", well_formed(name)))[:80] or "Someone"


def postable(rendered: str, limit: int) -> str:
    if not rendered.strip():
        raise Refused("An empty message cannot be posted.", "empty")
    if units(rendered) > limit:
        raise Refused(f"The message is longer than {limit:,} characters. Split it first.", "too_large")
    return rendered
