"""Asking a worker, and waiting for its answer. The rules are the worker's, whichever interface asks."""

import asyncio

from schemas.envelope import AnyEvent, Body
from schemas.errors import FleetError
from schemas.events.operations import LetterSettled, WorkFailed
from services.desk import messages
from services.desk.caller import Caller
from services.desk.requests import NewMessage
from services.desk.watching import until_answered, watching

PATIENCE_S = 8


class Pending(FleetError):
    """No answer came in time, and the request stays queued."""

    def __init__(self, worker: str, request_id: str, trail: str) -> None:
        super().__init__(f"The request is safe in the log, and waits for the {worker} worker.", "unavailable")
        self.request_id, self.trail = request_id, trail


def once_key(caller: Caller, kind: str, chosen_id: str = "") -> str:
    """The same for a request that is sent again with its id."""
    return f"{kind}:{caller.own(chosen_id) if chosen_id else caller.new_id()}"


async def ask(caller: Caller, worker: str, request: AnyEvent, once: str, *, may_repeat: bool = False) -> Body:
    """The first thing that the request causes. A repeat gets the answer that its first try got."""
    log, answer = caller.bus.log, None
    request_id = await caller.bus.publish(request, once=once)
    if may_repeat:
        (request,) = await log.get([request_id])
        caused = [event for event in await log.trail(request.trail) if event.cause == request_id]
        # A dead letter may have been retried since.
        answer = next(
            (each for each in caused if not isinstance(each.data, WorkFailed | LetterSettled)), None
        )
    if (answer := answer or await log.outcome(request_id, PATIENCE_S)) is None:
        raise Pending(worker, request_id, request.trail)
    if isinstance(answer.data, WorkFailed):
        sentence = f"The {worker} worker could not handle that. See why with: fleetbus dlq list"
        raise FleetError(sentence, "unavailable")
    return answer.data


async def command(caller: Caller, text: str, if_late: str) -> str:
    """Says a chat command as a person would, and returns the notice that answers it."""
    receipt = await messages.send(caller, NewMessage(text=text))
    try:
        async with (
            asyncio.timeout(PATIENCE_S),
            watching(caller, receipt.conversation, receipt.event, drafts=False) as updates,
        ):
            *_, notice = [update async for update in until_answered(updates, receipt)]
    except TimeoutError:
        raise FleetError(if_late, "unavailable") from None
    return str(notice["text"])
