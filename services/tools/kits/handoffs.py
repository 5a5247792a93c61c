"""Handing work on, and working what was handed over. The handoff writer decides; these check the person."""

from schemas.envelope import Body
from schemas.errors import FleetError
from schemas.events.handoffs import ChangeRequested, HandoffRequested, Verb, handoff_id
from schemas.events.turns import is_unattended
from services.desk.tasks import Comment, Named, NewTask, Resolution, Words
from services.tools.tool import Arguments, Context, tool
from services.views.handoffs import HANDOFFS, Handoff


class Question(Arguments, frozen=True):
    question: Words


@tool("records")
async def handoff_task(context: Context, task: NewTask) -> Body:
    """Hand a request that your department does not own to the department that does."""
    if is_unattended(context.conversation) and not context.work:
        raise FleetError("You were only asked a question. Answer it: whoever asked can hand work on.")
    new = task.as_handoff()
    return HandoffRequested(
        to=context.charter.department(new.to),
        title=new.title,
        text=new.context,
        origin=context.agent if context.agent in context.charter.departments else None,
        ticket_id=new.ticket_id or None,
        ticket_url=context.toolkits.ticket_url(new.ticket_id),
        parent=context.work,
        conversation=context.conversation,
        call=context.call,
    )


@tool("records")
async def complete_handoff(context: Context, done: Resolution) -> Body:
    """End the work that was handed to you, with its resolution."""
    return _change(context, _own_work(context), "complete", done.resolution)


@tool("records")
async def ask_requester(context: Context, asked: Question) -> Body:
    """Ask whoever handed you this work for what you lack. You are woken by the answer."""
    return _change(context, _own_work(context), "comment", asked.question, question=True)


@tool("reads")
async def get_handoff(context: Context, named: Named) -> str:
    """Look up a handoff: its status, its owner and its resolution."""
    handoff = await _find(context, named.handoff_id)
    standing = f"{handoff.id} is {handoff.status}, with {context.charter.label(handoff.to)}."
    if context.event.data.setting.room and not _belongs_here(context, handoff):
        return f"{standing} Its details are not for a room that others read."
    resolution = f"\nResolution: {handoff.resolution}" if handoff.resolution else ""
    return f"{standing}\nTitle: {handoff.title}{resolution}"


@tool("records")
async def comment_handoff(context: Context, said: Comment) -> Body:
    """Add a comment to an open handoff, or answer its owner's question."""
    return _change(context, (await _find(context, said.handoff_id)).id, "comment", said.comment)


@tool("records")
async def close_handoff(context: Context, named: Named) -> Body:
    """Close a handoff that has come back to your department."""
    handoff = await _find(context, named.handoff_id)
    if not (_belongs_here(context, handoff) or context.viewer.speaks_for(handoff.origin)):
        raise FleetError(f"{handoff.id} was not asked for here, and this person may not close it.")
    return _change(context, handoff.id, "close")


def _change(
    context: Context, handoff: str, verb: Verb, note: str | None = None, *, question: bool = False
) -> Body:
    return ChangeRequested(handoff=handoff, verb=verb, note=note, question=question, call=context.call)


def _own_work(context: Context) -> str:
    if context.work is None:
        raise FleetError("No work has been handed to you in this conversation. Just answer the person.")
    return context.work


def _belongs_here(context: Context, handoff: Handoff) -> bool:
    return handoff.id == context.work or handoff.conversation == context.conversation


async def _find(context: Context, name: str) -> Handoff:
    """An agent sees all of its department's handoffs, but shows a person only their own."""
    handoff = await context.bus.get(HANDOFFS, handoff_id(name) or "")
    if handoff is None or not (_belongs_here(context, handoff) or context.viewer.sees(handoff)):
        raise FleetError(f"There is no handoff {name[:40]} that this person may see.")
    return handoff
