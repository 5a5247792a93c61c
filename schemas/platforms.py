"""The charter's `platforms`: the fleet's bot accounts, and who may talk to them.

Addresses and the names of variables are never published, so a worker has them only from its own file.
"""

import re
from functools import cached_property
from typing import Annotated, ClassVar, Literal, get_args

from pydantic import AfterValidator, Field

from schemas.sections import Name, Section, Texts, Variable, one_or_many

PlatformName = Literal["rocketchat", "slack"]
PLATFORMS: tuple[PlatformName, ...] = get_args(PlatformName)


def _on_a_platform(text: str) -> str:
    platform, _, name = text.partition(":")
    if platform.strip().lower() not in PLATFORMS or not re.search(r"\w", name):
        raise ValueError('must start with its platform, as in "rocketchat:#support" or "slack:U024BE7LH"')
    return f"{platform.strip().lower()}:{name.strip()}"


OnAPlatform = Annotated[str, AfterValidator(_on_a_platform)]
"""A room or a person, as `platform:name`."""


class Account(Section, frozen=True):
    platform: ClassVar[PlatformName]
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


class RocketChatAccount(Account, frozen=True):
    platform = "rocketchat"
    user_id: str | None = Field(default=None, exclude=True)
    token_env: Variable = Field(default="ROCKETCHAT_TOKEN", exclude=True)

    @property
    def variables(self) -> tuple[str, ...]:
        return (self.token_env,)


class SlackAccount(Account, frozen=True):
    platform = "slack"
    token_env: Variable = Field(default="SLACK_BOT_TOKEN", exclude=True)
    app_token_env: Variable = Field(default="SLACK_APP_TOKEN", exclude=True)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.token_env, self.app_token_env


AnyAccount = RocketChatAccount | SlackAccount


class Voice(Section, frozen=True):
    model: str = "base"
    """A size, or the name or folder of a CTranslate2 model; with `base_url`, that server's name for one."""
    base_url: str | None = None
    api_key_env: Variable | None = None
    language: str | None = None


class Platforms(Section, frozen=True):
    rocketchat: Annotated[tuple[RocketChatAccount, ...], one_or_many] = ()
    slack: Annotated[tuple[SlackAccount, ...], one_or_many] = ()
    allow: Annotated[tuple[OnAPlatform, ...], one_or_many] = ()
    """Allowed on every account of their platform."""
    allow_all: bool = False
    voice: Voice = Field(default_factory=Voice, exclude=True)

    def on(self, platform: PlatformName) -> tuple[AnyAccount, ...]:
        return self.rocketchat if platform == "rocketchat" else self.slack

    @cached_property
    def accounts(self) -> dict[str, AnyAccount]:
        """By key: `rocketchat` for a front desk, and such as `rocketchat/support`."""
        return {account.key: account for platform in PLATFORMS for account in self.on(platform)}

    @property
    def variables(self) -> tuple[str, ...]:
        """What the process that holds the accounts needs in its environment."""
        return tuple(name for account in self.accounts.values() for name in account.variables)
