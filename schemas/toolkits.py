"""The charter's `tools`: where each kit finds its service."""

from schemas.sections import Section


class Toolkits(Section, frozen=True, extra="allow"):
    @property
    def kits(self) -> set[str]:
        """The names that a profile may list."""
        return set(self.model_extra or ())

    @property
    def variables(self) -> tuple[str, ...]:
        """What the tools process needs in its environment."""
        return ()
