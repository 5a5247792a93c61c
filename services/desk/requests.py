"""What callers send, checked before anything is written."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from unicodedata import category

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails, from_json

from schemas import limits
from schemas.errors import FleetError, suggestion
from schemas.events.handoffs import Status


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must hold no control characters")
    return text


def _visible(text: str) -> str:
    if all(character.isspace() or category(character) in ("Cc", "Cf") for character in text):
        raise ValueError("is missing or empty")
    return text


Text = Annotated[str, Field(max_length=limits.TEXT_CHARS)]
Id = Annotated[str, Field(max_length=limits.ID_CHARS), AfterValidator(_printable)]


class Request(BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True):
    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate({name: value for name, value in fields.items() if value is not None})
        except ValidationError as invalid:
            errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
            raise cls._explain(errors[0]) from None

    @classmethod
    def from_json(cls, body: bytes) -> Self:
        try:
            fields = from_json(body.decode("utf-8-sig").strip() or "{}", allow_inf_nan=False)
        except ValueError as error:
            raise FleetError(f"The body is not valid JSON in UTF-8 ({error}).") from None
        if not isinstance(fields, dict):
            raise FleetError("The body must be a JSON object.")
        return cls.of(fields)

    @classmethod
    def _explain(cls, error: ErrorDetails) -> FleetError:
        name = str(error["loc"][0])[:64]
        match error["type"]:
            case "extra_forbidden":
                known = [field.alias or key for key, field in cls.model_fields.items()]
                return FleetError(f"There is no field '{name}'. {suggestion(name, known)}")
            case "missing" | "string_too_short":
                return FleetError(f"'{name}' is missing or empty.")
            case "string_too_long":
                limit = error["ctx"]["max_length"]
                sentence = f"'{name}' is longer than the limit of {limit:,} characters."
                return FleetError(sentence, "too_large" if limit == limits.TEXT_CHARS else "invalid")
            case _:
                return FleetError(
                    f"'{name}' {error['msg'].removeprefix('Input ').removeprefix('Value error, ')}."
                )


class NewMessage(Request, frozen=True):
    text: Annotated[Text, AfterValidator(_visible)]
    to: Id = ""
    conversation: Id = ""
    id: Id = ""
    live: bool = False
    unthreaded: bool = False


class NewHandoff(Request, frozen=True):
    to: Annotated[Id, Field(min_length=1)]
    title: Annotated[
        str, Field(max_length=limits.TITLE_CHARS), AfterValidator(_visible), AfterValidator(_one_line)
    ]
    origin: Id = Field(default="", alias="from")
    context: Text = ""
    ticket_id: Id = ""
    parent: Id = ""
    conversation: Id = ""
    id: Id = ""


class NewJob(Request, frozen=True):
    schedule: Annotated[Id, Field(min_length=1)]
    prompt: Annotated[Text, Field(min_length=1)]
    profile: Annotated[Id, Field(min_length=1)]
    timezone: Id = ""
    to: Id = ""
    id: Id = ""


class Change(Request, frozen=True):
    note: Text = ""
    to: Id = ""
    id: Id = ""


class HandoffQuery(Request, frozen=True):
    status: Annotated[Literal[Status, "open", ""], BeforeValidator(str.lower)] = ""
    department: Id = ""
    limit: Annotated[int, Field(ge=1)] = 50
    cursor: Annotated[int, Field(ge=1, lt=2**53)] | None = None
