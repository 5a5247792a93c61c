"""A tool call that waits for a person. It is a record and a timer, and holds no process."""

from dataclasses import replace
from typing import Literal

from bus.handlers import CancelTimer, Timer
from schemas.envelope import short_id
from schemas.events import tools
from schemas.events.messages import inbox_notice
from schemas.events.tools import ApprovalClosed, ApprovalOpened, ToolFinished
from schemas.events.turns import is_unattended
from schemas.sections import milliseconds
from services.conversation.scene import DECIDER, Scene
from services.views.access import is_agent
from services.views.dialogues import APPROVALS
from services.views.places import name_of


def needed(scene: Scene, need: tools.ApprovalNeeded) -> None:
    order, patience = scene.turn.order, scene.profile.approval_expires
    name, expires = short_id("A", scene.event.id), scene.event.time + milliseconds(patience)
    scene.record(
        ApprovalOpened(call=need.call, approval=name, needed=need, asker=order.person, expires=expires)
    )
    expiry = scene.within(order, tools.ApprovalExpired(dialogue=scene.name, approval=name))
    scene.outputs.append(Timer(f"approval:{name}", expires, expiry))
    members_only = need.approvers == "members"
    text = (
        f"{scene.label} needs {'a member' if members_only else 'a person'}'s approval for this call:\n"
        f"```\n{need.call.tool} {need.arguments}\n```\n"
        f"Answer /approve {name} or /deny {name}. With no answer in {patience}, it is denied."
    )
    scene.tell(text, about=name)
    if is_unattended(scene.conversation) or (
        members_only and not scene.charter.is_member(order.person, scene.profile_name)
    ):
        asker = f"For {name_of(scene.state, scene.charter, order.person)}: " if order.person else ""
        notice = inbox_notice(scene.charter, scene.agent, asker + text).model_copy(update={"approval": name})
        scene.outputs.append(replace(scene.within(order, notice), audience=(f"department:{scene.agent}",)))


def answered(scene: Scene, answer: tools.ApprovalAnswered) -> None:
    name, who = answer.approval, scene.event.actor
    approval = scene.state.get(APPROVALS, name)
    if approval is None:
        scene.answer(f"{name} no longer waits for an answer.", answer.conversation)
        return
    if refusal := _refusal(scene, approval, who, granted=answer.granted):
        scene.answer(refusal, answer.conversation)
        return
    verdict: Literal["approved", "denied"] = "approved" if answer.granted else "denied"
    sentence = f"{name} was {verdict} by {scene.charter.name_of(who)}."
    scene.answer(sentence, answer.conversation)
    if answer.conversation != scene.conversation:
        scene.tell(sentence)
    _close(scene, name, verdict, who)
    if answer.granted:
        scene.record(approval.needed.request.model_copy(update={"approver": who}), scene.actor)
    else:
        scene.record(ToolFinished(call=approval.call, result="denied", text="Not run: a person denied it."))


def expired(scene: Scene, expiry: tools.ApprovalExpired) -> None:
    if approval := scene.state.get(APPROVALS, expiry.approval):
        _close(scene, expiry.approval, "expired")
        scene.tell(f"{expiry.approval} expired with no answer, so it is denied.")
        text = "Not run: nobody approved it in time."
        scene.record(ToolFinished(call=approval.call, result="denied", text=text))


def withdraw(scene: Scene) -> None:
    for name in scene.turn.approvals:
        _close(scene, name, "withdrawn")


def _refusal(scene: Scene, approval: ApprovalOpened, who: str, *, granted: bool) -> str | None:
    if is_agent(who):
        return f"Only a person may answer {approval.approval}; an agent never can."
    members_only = approval.needed.approvers == "members" and granted
    if scene.charter.is_member(who, scene.profile_name) or (who == approval.asker and not members_only):
        return None
    asker = "" if members_only else "the person who asked, or "
    return f"Only {asker}a member of {scene.charter.label(scene.agent)} may answer {approval.approval}."


def _close(
    scene: Scene, name: str, verdict: Literal["approved", "denied", "expired", "withdrawn"], by: str = DECIDER
) -> None:
    scene.record(ApprovalClosed(dialogue=scene.name, approval=name, verdict=verdict), by)
    scene.outputs.append(CancelTimer(f"approval:{name}"))
