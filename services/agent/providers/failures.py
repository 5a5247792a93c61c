"""Sorts the libraries' errors by what can be done about them, and words them afresh."""

import re

from pydantic_ai import exceptions as errors

from schemas.charter import Endpoint
from schemas.errors import FleetError
from services.agent.providers.errors import Overflow, Rejected, Unavailable
from services.agent.providers.transport import MISDIRECTED

_OVERFLOW = re.compile(r"context[ _](length|limit|size|window)")
"""How llama.cpp and others that pydantic-ai does not know word it."""


def explained(error: errors.AgentRunError, endpoint: Endpoint) -> FleetError:
    server = f"The server of {endpoint.model}"
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    after_s = error.retry_after if isinstance(error, errors.ModelAPIError) else None
    match error:
        case errors.ModelContextWindowExceededError():
            return Overflow()
        case errors.ModelRequestRejectedError() if status == 413 or _OVERFLOW.search(str(error.body)):
            return Overflow()
        case _ if status == MISDIRECTED:
            return Rejected(f"{server} redirects elsewhere. Set the profile's base_url to its final address.")
        case errors.ModelAuthenticationError() if endpoint.key_variable:
            return Rejected(f"{server} refused the key. Check {endpoint.key_variable}.")
        case errors.ModelAuthenticationError():
            return Rejected(f"{server} wants a key. Name its variable in the profile's api_key_env.")
        case errors.ModelQuotaExceededError():
            return Rejected(f"The credit or quota for {endpoint.model} is used up. Check the account.")
        case errors.ModelRateLimitError():
            return Unavailable(f"{server} is limiting the rate of requests.", after_s)
        case errors.ModelTimeoutError():
            return Unavailable(f"{server} took too long to answer.", after_s)
        case errors.ModelConnectionError():
            return Unavailable(f"{server} could not be reached, or the connection broke.")
        case errors.ModelUnavailableError() | errors.ModelServerError():
            return Unavailable(f"{server} is overloaded or failing.", after_s)
        case _ if status == 404 or isinstance(error, errors.ModelNotFoundError):
            return Rejected(f"{server} does not know that model. Check the profile's model and base_url.")
        case errors.ModelRequestRejectedError():
            detail = f" (HTTP {status})" if status else ""
            return Rejected(
                f"{server} refused the request{detail}. Check that the model takes tools and any images sent."
            )
        case _:
            return Unavailable(f"{server} gave an answer that could not be read.", after_s)
