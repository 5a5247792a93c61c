"""The charter's `router`."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from schemas.sections import Name, Section, Variable

EXAMPLES = 2000
"""The most that the router keeps for a department."""
OWN_WORD_EXAMPLES = 20
"""The most, in a department, that rest on nothing but one requester's own word."""


def _server(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#][^\s@?#]*", url):
        raise ValueError("must be an http:// or https:// URL with no password or query in it")
    return url


class Routing(Section, frozen=True):
    encoder: Annotated[str, Field(min_length=1)] | None = None
    """A name on the hub or a folder; or with `base_url`, that server's own name for its model."""
    base_url: Annotated[str, AfterValidator(_server)] | None = None
    api_key_env: Variable | None = None
    settled_by: Name | None = None
    """The profile whose model is asked before the person is."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.base_url and not self.encoder:
            raise ValueError("needs an 'encoder' beside 'base_url': the server's name for its model")
        if self.api_key_env and not self.base_url:
            raise ValueError("needs a 'base_url' beside 'api_key_env'")
        return self

    @property
    def variables(self) -> tuple[str, ...]:
        """What the agent process needs in its environment."""
        return (self.api_key_env,) if self.api_key_env else ()
