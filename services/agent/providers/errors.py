"""Why a model gave no answer. No sentence holds a key, a prompt or the provider's own words."""

from schemas.errors import FleetError


class Overflow(FleetError):
    def __init__(self, sentence: str = "The prompt does not fit the model's context.") -> None:
        super().__init__(sentence, "too_large")


class Unavailable(FleetError):
    """Worth a retry, after `after_s` if the provider said when."""

    def __init__(self, sentence: str, after_s: float | None = None) -> None:
        super().__init__(sentence, "unavailable")
        self.after_s = after_s


class Rejected(FleetError):
    """No retry helps until the operator changes something."""
