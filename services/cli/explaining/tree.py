"""Draws a trail as a tree of causes."""

from collections.abc import Iterator
from textwrap import shorten
from typing import Any

from schemas.envelope import position
from schemas.events.messages import holder_of
from schemas.events.turns import agent_in

Described = dict[str, Any]

_BOOKKEEPING = ("turn.answer_accepted", "tool.result_accepted")
_HOW = {
    "sure": "the router was sure",
    "picked": "the person picked it",
    "addressed": "it was addressed there",
    "follow_up": "a follow-up",
}


def draw(events: list[Described]) -> str:
    events = [event for event in events if event["type"] not in _BOOKKEEPING]
    known = {event["id"] for event in events}
    effects: dict[str | None, list[Described]] = {}
    for event in events:
        effects.setdefault(event["cause"] if event["cause"] in known else None, []).append(event)
    return "\n".join(_lines(effects))


def _lines(effects: dict[str | None, list[Described]]) -> Iterator[str]:
    previous = None
    for root in effects.get(None, ()):
        pause = f", {_between(previous, root)} later" if previous else ""
        yield f"{root['time'][:19].replace('T', ' ')} UTC{pause}"
        previous = root
        # Each step with its cause, the mark before it, and the indent for what it causes.
        stack: list[tuple[Described, Described | None, str, str]] = [(root, None, "", "")]
        while stack:
            event, cause, mark, indent = stack.pop()
            yield f"{mark}{summary(event)}" + (f"  +{_between(cause, event)}" if cause else "")
            for place, effect in enumerate(reversed(effects.get(event["id"], []))):
                branch, below = ("├─ ", "│  ") if place else ("└─ ", "   ")
                stack.append((effect, event, indent + branch, indent + below))


def summary(event: Described) -> str:
    actor = "" if event["actor"].startswith("worker:") else f" by {event['actor']}"
    detail = "(private)" if event["private"] else _detail(event["type"], event["data"])
    return f"{event['type']}{actor}" + (f": {detail}" if detail else "")


def _detail(kind: str, data: Described) -> str:
    said = next((data[key] for key in ("text", "note", "sentence", "reason") if data.get(key)), "")
    quote = f'"{shorten(said[:400], 72, placeholder="…")}"' if said else ""
    match kind:
        case "message.routed":
            return f"to {data['department']}, {_why(data)}"
        case "message.agent_chosen":
            return f"{data['agent']}, {_why(data)}"
        case "turn.started":
            return f"{agent_in(data['dialogue'])}, for a {data['order']['request']['occasion']}"
        case "turn.ended":
            return str(data["ending"])
        case "model.answered":
            reply, usage = data["reply"], data["reply"]["usage"]
            calls = "".join(f", calls {call['name']}" for call in reply["calls"])
            return f"{reply['model']}, {usage['input']:,} tokens in and {usage['output']:,} out{calls}"
        case "tool.requested" | "tool.finished":
            return " ".join(filter(None, [data["call"]["tool"], data.get("result"), quote]))
        case "approval.closed":
            return f"{data['approval']} {data['verdict']}"
        case "question.asked" | "owner.asked":
            return " or ".join(each["department"] for each in data["candidates"]) + "?"
        case "owner.suggested":
            return str(data.get("department", "not sure"))
        case "examples.taught" | "examples.forgotten":
            return f"{len(data['examples']):,} in all"
        case "notice.posted":
            return f"told {holder_of(data['conversation'])} {quote}"
        case "handoff.requested":
            return f'for {data["to"]}, "{data["title"]}"'
        case "handoff.change_requested":
            return f"{data['verb']} {data['handoff']}"
        case _ if "status" in data:
            return f"{data['handoff']} is {data['status']} with {data['to']} {quote}".rstrip()
        case _:
            return quote or next(
                (data[key] for key in ("handoff", "department", "version", "approval", "why") if key in data),
                "",
            )


def _why(data: Described) -> str:
    if data["how"] != "sure":
        return _HOW[data["how"]]
    if not data["candidates"]:
        return "a model settled it"
    best, *others = data["candidates"]
    lead = f", {best['score'] - others[0]['score']:.2f} ahead of {others[0]['department']}" if others else ""
    return f'{_HOW["sure"]} (it owns "{best["phrase"]}"{lead})'


def _between(earlier: Described, later: Described) -> str:
    milliseconds = position(later["id"])[0] - position(earlier["id"])[0]
    for unit, size in (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if milliseconds >= size:
            return f"{milliseconds / size:.1f} {unit}"
    return f"{milliseconds} ms"
