"""One way to ask any model. Importing this loads no provider's library."""

from services.agent.providers.errors import Overflow, Rejected, Unavailable
from services.agent.providers.provider import Provider

__all__ = ["Overflow", "Provider", "Rejected", "Unavailable"]
