"""Groups texts by a word that they share."""

import re
from collections import Counter

_STEM = 6
_FILLER = re.compile(
    "about|after|again|any\\w+|been|could|does|from|have|hello|help|just|know|like|need\\w?|please|should|"
    "some\\w*|thanks?|that|the(ir|m|re|y)|this|today|want|what|when|where|which|will|with|would|your|"
    "dobry|dzień|dzięk\\w+|jest|mnie|moż\\w+|mogę|potrzeb\\w+|proszę"
)


def grouped(said: dict[str, str]) -> list[tuple[str | None, list[str]]]:
    """Words are cut to a stem, which serves for inflected languages too."""
    left = {key: _stems(text) for key, text in said.items()}
    counts = Counter(stem for stems in left.values() for stem in stems)
    groups: list[tuple[str | None, list[str]]] = []
    while counts and counts[stem := max(counts, key=counts.__getitem__)] > 1:
        keys = [key for key, stems in left.items() if stem in stems]
        groups.append((left[keys[0]][stem], keys))
        counts -= Counter(each for key in keys for each in left.pop(key))
    return [*groups, (None, list(left))] if left else groups


def _stems(text: str) -> dict[str, str]:
    words = re.findall(r"[^\W\d_]{4,}", text.casefold())
    return {word.removesuffix("s")[:_STEM]: word for word in words if not _FILLER.fullmatch(word)}
