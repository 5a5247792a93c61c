"""A trail as a story: each event's lane and words, and how things stood after it."""

from dataclasses import dataclass, field, replace
from typing import Any

from schemas.charter import Charter
from schemas.envelope import position
from schemas.events.messages import department_at, holder_of
from schemas.events.turns import agent_in
from services.web.dashboard.wording import sentence, span

Described = dict[str, Any]

PEOPLE, FRONT_DESK, PRIVATE = "People", "Front desk", "Private"

_QUOTED_CHARS = 2000
_HOW = {
    "sure": "the router was sure",
    "picked": "the person picked it",
    "addressed": "it was addressed there",
    "follow_up": "it is a follow-up",
}
_MINOR = (
    "turn.",
    "model.requested",
    "tool.requested",
    "tool.started",
    "tool.result_accepted",
    "handoff.change_requested",
    "handoff.requested",
    "notice.",
    "webhook.",
)


@dataclass(frozen=True)
class Standing:
    asker: str | None = None
    charter: str | None = None
    routed: str | None = None
    handoffs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each one's status and owner."""
    approvers: tuple[str, ...] = ()
    model_calls: int = 0
    tool_calls: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Step:
    event: Described
    lane: str
    title: str
    detail: str
    quote: str
    seconds: float
    """Since the trail began."""
    standing: Standing

    @property
    def minor(self) -> bool:
        return bool(self.event["private"] or self.event["type"].startswith(_MINOR))


def steps(charter: Charter, events: list[Described]) -> list[Step]:
    began, standing, told = position(events[0]["id"])[0], Standing(), list[Step]()
    replies = {event["data"].get("text") for event in events if event["type"] == "agent.replied"}
    for event in events:
        kind, data = ("private" if event["private"] else event["type"]), event["data"]
        standing = _after(charter, standing, kind, event)
        title, detail = _words(charter, kind, event)
        said = data.get("reply", data)
        quote = next(
            (said[key] for key in ("text", "note", "title", "sentence", "reason") if said.get(key)), ""
        )
        # A short request is also its route's title and its handoff's, and a model's last words are the reply.
        is_a_title = bool(told) and quote == told[0].quote == said.get("title")
        if is_a_title or (kind == "model.answered" and quote in replies):
            quote = ""
        seconds = (position(event["id"])[0] - began) / 1000
        told.append(
            Step(event, _lane(charter, event), title, detail, quote[:_QUOTED_CHARS], seconds, standing)
        )
    return told


def _lane(charter: Charter, event: Described) -> str:
    kind, data, actor = event["type"], event["data"], event["actor"]
    if kind == "message.received":
        return PEOPLE
    if actor.startswith("agent:") and kind != "handoff.opened":
        return charter.label(actor.removeprefix("agent:"))
    if actor == "worker:router":
        return FRONT_DESK
    if event["private"]:
        return PRIVATE
    if dialogue := (data.get("call") or data).get("dialogue"):
        return charter.label(agent_in(dialogue))
    if kind.startswith("handoff.") and "status" in data:
        return charter.label(data["to"])
    if department := department_at(data.get("conversation", "")):
        return charter.label(department)
    return PEOPLE if kind == "notice.posted" or ":" not in actor else FRONT_DESK


def _words(charter: Charter, kind: str, event: Described) -> tuple[str, str]:
    data, who = event["data"], sentence(charter.name_of(event["actor"]))
    by = "" if event["actor"].startswith("worker:") else f" by {charter.name_of(event['actor'])}"
    plain = sentence(event["type"].replace(".", " ").replace("_", " "))
    match kind:
        case "private":
            return plain, "This step is private."
        case "message.received":
            return f"{who} wrote", ""
        case "agent.replied":
            return f"{who} replied", ""
        case "message.routed" | "message.agent_chosen":
            return f"Routed to {_destination(charter, data)}", _evidence(charter, data)
        case "model.answered":
            reply, usage = data["reply"], data["reply"]["usage"]
            calls = "".join(f" It calls {call['name']}." for call in reply["calls"])
            tokens = f"{usage['input']:,} tokens in and {usage['output']:,} out"
            return f"Model call: {reply['model']}", f"{span(data['milliseconds'] / 1000)}, {tokens}.{calls}"
        case "tool.finished":
            took = span((position(event["id"])[0] - position(event["cause"] or event["id"])[0]) / 1000)
            return f"Tool call: {data['call']['tool']}", f"{took}; result: {data['result']}."
        case "approval.closed":
            return f"Tool call {data['verdict']}{by}", data["approval"]
        case "notice.posted":
            reader = holder_of(data["conversation"])
            name = charter.label(inbox) if (inbox := department_at(reader)) else charter.name_of(reader)
            return f"Notice to {name}", ""
        case "handoff.change_requested":
            return f"{who} asked to {data['verb']} {data['handoff']}", ""
        case _ if kind.startswith("handoff.") and "status" in data:
            return f"{data['handoff']}{plain.removeprefix('Handoff')}{by}", ""
        case _:
            return plain, ""


def _destination(charter: Charter, data: Described) -> str:
    return f"{charter.label(data.get('department') or data['agent'])}: {_HOW[data['how']]}"


def _evidence(charter: Charter, data: Described) -> str:
    if not (candidates := data["candidates"]):
        return ""
    scores = ", ".join(f"{charter.label(each['department'])} {each['score']:.2f}" for each in candidates)
    phrase = candidates[0].get("phrase")
    if len(candidates) > 1:
        scores += f"; a margin of {candidates[0]['score'] - candidates[1]['score']:.2f}"
    return f"Scores: {scores}." + (f" The closest phrase: “{phrase}”." if phrase else "")


def _after(charter: Charter, before: Standing, kind: str, event: Described) -> Standing:
    data = event["data"]
    version = data["charter"] if isinstance(data.get("charter"), str) else before.charter
    now = replace(before, asker=before.asker or event["person"], charter=version)
    if kind.startswith("handoff.") and "status" in data:
        now = replace(now, handoffs=now.handoffs | {data["handoff"]: (data["status"], data["to"])})
    if kind == "handoff.approved" or data.get("verdict") == "approved":
        return replace(now, approvers=tuple(dict.fromkeys((*now.approvers, event["actor"]))))
    match kind:
        case "message.routed" | "message.agent_chosen" if data["how"] != "follow_up":
            return replace(now, routed=_destination(charter, data))
        case "model.answered":
            usage = data["reply"]["usage"]
            return replace(
                now, model_calls=now.model_calls + 1, tokens=now.tokens + usage["input"] + usage["output"]
            )
        case "tool.finished":
            return replace(now, tool_calls=now.tool_calls + 1)
        case _:
            return now
