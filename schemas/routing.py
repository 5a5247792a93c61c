"""The charter's `router`."""

from schemas.sections import Section


class Routing(Section, frozen=True):
    @property
    def variables(self) -> tuple[str, ...]:
        """What the agent process needs in its environment."""
        return ()
