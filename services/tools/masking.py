"""Takes known secrets out of whatever comes from outside."""

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

_SHORTEST = 4


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        values = [value for each in secrets if len(value := each.strip()) >= _SHORTEST]
        forms = {form for each in values for form in (each, json.dumps(each)[1:-1], quote(each, safe=""))}
        self._forms = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "[secret]")
        return text

    def within(self, data: Any) -> Any:
        """The same for each text in parsed JSON."""
        if isinstance(data, dict):
            return {self(key): self.within(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.within(each) for each in data]
        return self(data) if isinstance(data, str) else data
