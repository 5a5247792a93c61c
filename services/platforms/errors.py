"""The three ways in which a call to a platform fails."""

from bus.handlers import Retry
from schemas.errors import FleetError, Reason

PATIENCE_S = 3 * 24 * 3600


class PlatformError(FleetError):
    def __init__(self, sentence: str, code: str, reason: Reason) -> None:
        super().__init__(sentence, reason)
        self.code = code
        """The platform's own word for it, where it has one."""


class TryAgain(PlatformError):
    """A passing fault. The call may have taken effect all the same."""

    def __init__(self, sentence: str, code: str, after_s: float = 0) -> None:
        super().__init__(sentence, code, "unavailable")
        self.after_s = after_s
        """The shortest wait, where the platform has named one."""


class Refused(PlatformError):
    """No repeat of this call can help. Other rooms are not affected."""

    def __init__(self, sentence: str, code: str) -> None:
        super().__init__(sentence, code, "too_large" if code == "too_large" else "forbidden")


class Misconfigured(PlatformError):
    """Nothing works on this account until someone mends its token or its address."""

    def __init__(self, sentence: str, code: str) -> None:
        super().__init__(sentence, code, "unauthenticated")


def as_retry(error: TryAgain | Misconfigured) -> Retry:
    """A bad token is waited out like an outage: it fails every room, and mending it mends them all."""
    return Retry(str(error), patience_s=PATIENCE_S, after_s=getattr(error, "after_s", 0))
