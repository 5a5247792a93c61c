"""What every section of the charter is made of."""

import re
import unicodedata
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, create_model, model_validator

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = r"(\d{1,9}(?:\.\d+)?) *(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) *"


def milliseconds(duration: str) -> int:
    """`90s`, `4h`, `1h 30m` or `2 days`."""
    text = duration.strip().lower()
    total = round(sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(_SPAN, text)) * 1000)
    if not re.fullmatch(f"(?:{_SPAN})+", text) or not 0 < total <= 3650 * 86_400_000:
        raise ValueError("must be a duration with its unit, such as 30m, 4h or 2d")
    return total


def _duration(text: str) -> str:
    milliseconds(text)
    return text


def _name(text: str) -> str:
    name = text.strip().lower()
    letters = "".join("a" if unicodedata.category(each)[0] == "M" else each for each in name)
    if not re.fullmatch(r"\w[\w .&-]{0,63}", letters):
        raise ValueError("must be a name of up to 64 letters, digits, spaces and . & _ -")
    return name


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,79}", text):
        raise ValueError(
            "must be the name of an environment variable, in capitals, and never the secret itself. "
            "Put the secret in .env beside the charter"
        )
    return text


def _color(text: str) -> str:
    if not re.fullmatch("#[0-9a-fA-F]{6}", text):
        raise ValueError('must be a colour in quotes, such as "#2f6fde"')
    return text


one_or_many = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
any_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[tuple[Name, ...], one_or_many]
Texts = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], one_or_many]
Variable = Annotated[str, AfterValidator(_variable)]
Color = Annotated[str, AfterValidator(_color)]
Duration = Annotated[str, AfterValidator(_duration)]


class Section(BaseModel, frozen=True, extra="forbid", defer_build=True, str_strip_whitespace=True):
    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            # A blank `allow` names nobody; its default would let everybody in.
            data = data | {"allow": ()} if data.get("allow", ()) is None else data
            return {key: value for key, value in data.items() if value is not None}
        return {} if data is None else data


S = TypeVar("S", bound=Section)


def with_keys(keys: dict[str, Any]) -> Callable[[type[S]], type[S]]:
    """Puts keys that come from a table, each as its type and default, before a section's own."""

    def extend(section: type[S]) -> type[S]:
        bases: Any = section, create_model("Keys", __base__=Section, **keys)
        return create_model(section.__name__, __base__=bases, __module__=section.__module__)

    return extend
