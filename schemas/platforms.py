"""The charter's `platforms`: the fleet's bot accounts, and who may talk to them.

Addresses and the names of variables are never published, so a worker has them only from its own file.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, create_model

from schemas.sections import Name, Section, Texts, Variable, one_or_many, with_keys


@dataclass(frozen=True)
class AccountKeys:
    """What an account on one platform takes, beside the keys that every account has."""

    title: str
    required: tuple[str, ...] = ()
    tokens: dict[str, str] = field(default_factory=dict)
    """Each secret's usual variable. For `token`, the key `token_env` names another."""


PLATFORMS = {
    "rocketchat": AccountKeys("Rocket.Chat", ("url", "user_id"), {"token": "ROCKETCHAT_TOKEN"}),
    "slack": AccountKeys("Slack", tokens={"token": "SLACK_BOT_TOKEN", "app_token": "SLACK_APP_TOKEN"}),
}
"""Each name is a key of `platforms`, a key of each person, and a module of `services.platforms`."""


def _on_a_platform(text: str) -> str:
    platform, _, name = text.partition(":")
    if platform.strip().lower() not in PLATFORMS or not re.search(r"\w", name):
        raise ValueError('must start with its platform, as in "rocketchat:#support" or "slack:U024BE7LH"')
    return f"{platform.strip().lower()}:{name.strip()}"


OnAPlatform = Annotated[str, AfterValidator(_on_a_platform)]
"""A room or a person, as `platform:name`."""


class Account(Section, frozen=True):
    platform: ClassVar[str]
    url: str | None = Field(default=None, exclude=True)
    profile: Name | None = None
    """The profile or department that it speaks as. With none it is the front desk."""
    allow: Texts = ()
    """Ids or user names, beside the charter's people."""
    allow_all: bool = False
    pairing: bool = True
    topic_sync: bool = False

    @property
    def key(self) -> str:
        return f"{self.platform}/{self.profile}" if self.profile else self.platform

    @property
    def address(self) -> dict[str, str | None]:
        """Its `url`, and whatever else its platform requires."""
        return {key: getattr(self, key) for key in ("url", *PLATFORMS[self.platform].required)}

    @property
    def tokens(self) -> dict[str, str]:
        """The variable that holds each of its secrets."""
        return {token: getattr(self, f"{token}_env") for token in PLATFORMS[self.platform].tokens}

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.tokens.values())


def _accounts_on(platform: str) -> tuple[Any, tuple[()]]:
    """The type and the default of a platform's key."""
    keys = PLATFORMS[platform]
    fields: dict[str, Any] = {key: (str | None, Field(None, exclude=True)) for key in keys.required}
    fields |= {f"{key}_env": (Variable, Field(usual, exclude=True)) for key, usual in keys.tokens.items()}
    account: Any = create_model(Account.__name__, __base__=Account, **fields)
    account.platform = platform
    return Annotated[tuple[account, ...], one_or_many], ()


class Voice(Section, frozen=True):
    model: str = "base"
    """A size, or the name or folder of a CTranslate2 model; with `base_url`, that server's name for one."""
    base_url: str | None = None
    api_key_env: Variable | None = None
    language: str | None = None


@with_keys({platform: _accounts_on(platform) for platform in PLATFORMS})
class Platforms(Section, frozen=True):
    allow: Annotated[tuple[OnAPlatform, ...], one_or_many] = ()
    """Allowed on every account of their platform."""
    allow_all: bool = False
    voice: Voice = Field(default_factory=Voice, exclude=True)

    def on(self, platform: str) -> tuple[Account, ...]:
        accounts: tuple[Account, ...] = getattr(self, platform)
        return accounts

    @cached_property
    def accounts(self) -> dict[str, Account]:
        """By key: `rocketchat` for a front desk, and such as `rocketchat/support`."""
        return {account.key: account for platform in PLATFORMS for account in self.on(platform)}

    @property
    def variables(self) -> tuple[str, ...]:
        """What the process that holds the accounts needs in its environment."""
        return tuple(name for account in self.accounts.values() for name in account.variables)
