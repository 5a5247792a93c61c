"""A turn's steps: ask the model, run its calls, and ask again until it answers."""

import hashlib
import json
from contextlib import suppress
from typing import Literal

from schemas import limits
from schemas.events import turns
from schemas.events.tools import Call, ResultAccepted, ToolFinished, ToolRequested
from schemas.events.turns import ModelRequested, Reply, ToolCall
from services.conversation import delegation, endings
from services.conversation.scene import Scene

COMPACT_AT = 0.75
"""The share of the model's context past which the history is summed up."""


def ask(scene: Scene, purpose: Literal["reply", "reply_again"] = "reply") -> None:
    profile, chat = scene.profile, scene.dialogue.chat
    if scene.turn.steps >= profile.max_steps:
        endings.end(
            scene, "limit", f"{scene.label} reached its limit of {profile.max_steps} steps in a turn."
        )
    elif chat.tokens > COMPACT_AT * profile.context_tokens and _can_compact(scene):
        _request(scene, "summary", scene.turn.boundary)
    else:
        _request(scene, purpose, chat.length)


def reset(scene: Scene) -> None:
    if _can_compact(scene):
        _request(scene, "summary", scene.turn.boundary)
    else:
        endings.end(scene, "skipped", "There is nothing to compact: the conversation is fresh.")


def answered(scene: Scene, answer: turns.ModelAnswered) -> None:
    asked, reply = scene.turn.asked, answer.reply
    assert asked is not None
    if reply.finish == "refusal":
        endings.end(scene, "failed", f"The model behind {scene.label} declined to answer that.")
    elif asked.purpose == "summary":
        _compacted(scene, reply)
    elif reply.calls:
        _accept(scene, reply)
        _call_tools(scene, reply)
    elif reply.text.strip():
        _accept(scene, reply)
        endings.answer(scene, reply)
    elif asked.purpose == "reply":
        ask(scene, "reply_again")
    else:
        endings.end(scene, "failed", f"{scene.label} gave an empty reply, twice.{_retrying(scene)}")


def unanswered(scene: Scene, outcome: turns.ModelUnanswered) -> None:
    match outcome.why:
        case "overflow" if _can_compact(scene) and scene.turn.asked and scene.turn.asked.purpose != "summary":
            _request(scene, "summary", scene.turn.boundary)
        case "overflow":
            sentence = (
                f"That is too long for the model behind {scene.label}. Send less, or start afresh: /new"
            )
            endings.end(scene, "limit", sentence)
        case "trail_budget":
            budget = scene.charter.trail_budget
            endings.end(scene, "limit", f"This request reached its limit of {budget} model calls.")
        case "token_budget":
            budget = scene.profile.daily_tokens
            sentence = f"{scene.label} reached its daily limit of {budget:,} tokens. It is back at midnight."
            endings.end(scene, "limit", sentence)


def failed(scene: Scene) -> None:
    told = "The request is kept, and whoever runs the fleet has been told why."
    endings.end(scene, "failed", f"{scene.label} is unavailable. {told}{_retrying(scene)}")


def tool_finished(scene: Scene, result: ToolFinished) -> None:
    if result.call.index not in scene.turn.unfinished:
        return
    scene.record(
        ResultAccepted(call=result.call, event=scene.event.id, result=result.result, awaits=result.awaits)
    )
    if result.result == "unknown":
        scene.tell(
            f"It is not known whether {result.call.tool} took effect. Check before you ask for it again."
        )
    if scene.turn.unfinished:
        return
    if scene.work_is_gone():
        endings.end(scene, "answered")
    else:
        ask(scene)


def delegate_answered(scene: Scene, report: turns.TurnReported) -> None:
    if not delegation.heard(scene, report):
        return
    if scene.turn.then_ask:
        ask(scene)
    else:
        endings.end(scene, "answered")


def _retrying(scene: Scene) -> str:
    return "" if scene.work or scene.turn.order.request.report_to else " To try again: /retry"


def _can_compact(scene: Scene) -> bool:
    return scene.turn.boundary > scene.dialogue.chat.start and not scene.turn.just_compacted


def _request(scene: Scene, purpose: Literal["reply", "reply_again", "summary"], end: int) -> None:
    chat = scene.dialogue.chat
    request = ModelRequested(
        dialogue=scene.name,
        turn=scene.turn.number,
        profile=scene.profile_name,
        chat=chat.number,
        start=chat.start,
        end=end,
        summary=chat.summary,
        purpose=purpose,
        setting=scene.dialogue.setting,
        live=scene.turn.order.request.live and purpose != "summary",
    )
    scene.record(request, scene.actor)


def _compacted(scene: Scene, summary: Reply) -> None:
    if not summary.text.strip():
        endings.end(scene, "failed", f"{scene.label} could not sum up the conversation.{_retrying(scene)}")
        return
    scene.record(turns.HistoryCompacted(dialogue=scene.name, turn=scene.turn.number, summary=scene.event.id))
    if scene.turn.order.request.occasion == "reset":
        endings.end(
            scene, "answered", f"Compacted: {scene.label} keeps a summary, and all that it remembers."
        )
    else:
        ask(scene)


def _accept(scene: Scene, reply: Reply) -> None:
    accepted = turns.AnswerAccepted(
        dialogue=scene.name,
        turn=scene.turn.number,
        answer=scene.event.id,
        calls=len(reply.calls),
        tokens=reply.usage.input + reply.usage.output,
    )
    scene.record(accepted)


def _call_tools(scene: Scene, reply: Reply) -> None:
    request = scene.turn.order.request
    for index, written in enumerate(reply.calls):
        call = Call(
            dialogue=scene.name,
            turn=scene.turn.number,
            answer=scene.event.id,
            index=index,
            tool=written.name[:80],
        )
        signature = _signature(written)
        if reply.finish == "length":
            text = "Not run: your output was cut off. Call it again with less."
            scene.record(ToolFinished(call=call, result="error", text=text))
        elif index >= limits.CALLS_AT_ONCE:
            text = f"Not run: the limit is {limits.CALLS_AT_ONCE} calls at once."
            scene.record(ToolFinished(call=call, result="error", text=text))
        elif first := scene.turn.made.get(signature):
            scene.record(ToolFinished(call=call, result="repeat", same_as=first))
        else:
            requested = ToolRequested(
                call=call,
                signature=signature,
                setting=scene.dialogue.setting,
                is_persons_wish=request.is_persons_wish,
                unverified=request.unverified,
            )
            scene.record(requested, scene.actor)


def _signature(call: ToolCall) -> str:
    arguments = call.arguments
    with suppress(ValueError, RecursionError):
        arguments = json.dumps(json.loads(arguments), sort_keys=True)
    return hashlib.sha256(f"{call.name}\n{arguments}".encode()).hexdigest()[:16]
