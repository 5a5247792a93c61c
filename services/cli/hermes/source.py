"""A Hermes profile's folder. Text leaves it only with its secrets taken out."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError

from schemas import limits
from schemas.charter_file import SECRET_VALUE
from schemas.errors import FleetError
from schemas.located_yaml import Document, Mistake
from schemas.located_yaml import Path as Place
from services.profiles.folder import read_text
from services.tools.masking import Mask

M = TypeVar("M", bound=BaseModel)

_MARKS = ("SOUL.md", "config.yaml", "profile.yaml", "memories", "skills", "cron")
_SECRET_NAME = re.compile("key|token|secret|pass|credential|webhook", re.IGNORECASE)
_PASSWORD_IN_A_URL = re.compile("://[^/:]*:([^/]+)@")
_SHORTEST_SECRET = 8


class Source:
    def __init__(self, folder: Path) -> None:
        if not any((folder / name).exists() for name in _MARKS):
            raise FleetError(f"{folder} is no Hermes profile. Name ~/.hermes, or a folder in its profiles/.")
        self.folder = folder
        self.left: list[str] = []
        """A sentence for each thing that is not taken."""
        self.variables = dotenv_values(stream=io.StringIO(self.text(".env")), interpolate=False)
        config, logins = self._document("config.yaml"), self._document("auth.json")
        self.config: Any = config.data or {}
        variables = [((name,), value or "") for name, value in self.variables.items()]
        self._mask = Mask(_secrets([*variables, *config.scalars.items(), *logins.scalars.items()]))

    def text(self, path: str) -> str:
        """Empty if the file is absent. It may hold secrets."""
        file = self.folder / path
        return read_text(file, limits.CHARTER_BYTES) if file.exists() else ""

    def safe(self, text: str, place: str) -> str:
        masked = SECRET_VALUE.sub("[secret]", self._mask(text))
        if masked != text:
            self.left.append(f"A secret in {place}. It reads [secret] now.")
        return masked

    def checked(self, path: str, model: type[M], data: object) -> M:
        try:
            return model.model_validate_json(data) if isinstance(data, bytes) else model.model_validate(data)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            where = ".".join(map(str, error["loc"]))
            raise self._damaged(path, f"{where}: {error['msg']}".strip(": ")) from None

    def _document(self, path: str) -> Document:
        try:
            # JSON may be indented with tabs, which YAML refuses.
            return Document(self.text(path).replace("\t", " " if path.endswith(".json") else "\t").encode())
        except Mistake as mistake:
            raise self._damaged(path, f"line {mistake.line} cannot be read") from None

    def _damaged(self, path: str, why: str) -> FleetError:
        return FleetError(f"{self.folder / path} is damaged or half-written ({why}). Nothing was imported.")


def _secrets(values: Iterable[tuple[Place, str]]) -> list[str]:
    found = []
    for place, value in values:
        found += _PASSWORD_IN_A_URL.findall(value)
        if place and (_SECRET_NAME.search(str(place[-1])) or place[-2:-1] in (("headers",), ("env",))):
            # The last word of `Bearer TOKEN` is the secret.
            found += [value, *value.split()[-1:]]
    return [secret for secret in found if len(secret) >= _SHORTEST_SECRET]
