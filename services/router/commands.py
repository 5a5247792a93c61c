"""Turns a chat command into a request to whoever can answer it."""

import re

from bus.views import State
from schemas.commands import AGENT_COMMANDS, HELP, Command
from schemas.envelope import AnyEvent
from schemas.events.chat import is_in_chat
from schemas.events.groups import DiscussionCommanded
from schemas.events.handoffs import VERBS, ChangeRequested, Verb, handoff_id
from schemas.events.memories import EVERYONE, ForgettingRequested
from schemas.events.messages import NoticePosted, QuestionDropped, direct_line
from schemas.events.tools import ApprovalAnswered
from schemas.events.turns import AgentCommand, AgentCommanded, dialogue_of
from services.desk.sign_in import LINK_MINUTES
from services.router.case import ROUTER, Case
from services.views.dialogues import APPROVALS, DIALOGUES
from services.views.memories import may_forget, recalled

_APPROVAL = re.compile(r"a-([0-9a-f]+)[.,]?(\s.*)?", re.IGNORECASE | re.DOTALL)


def run(state: State, command: Command, case: Case) -> AnyEvent:
    about = case.event.data.about or ""
    if command.name in ("approve", "deny") and (named := _APPROVAL.fullmatch(command.rest or about)):
        return _approval(state, case, f"A-{named[1].lower()}", granted=command.name == "approve")
    if command.name == "deny" or (command.name == "approve" and not (command.rest or about)):
        return case.notice(_name_the_request(state, case, command.name))
    if verb := next((verb for verb in VERBS if verb == command.name), None):
        return _change(case, verb, command.rest)
    if name := next((name for name in AGENT_COMMANDS if name == command.name), None):
        return _for_the_agent(case, name, command.rest)
    if command.name == "dashboard":
        return _sign_in(case)
    return _memory(state, case, command.rest.split()) if command.name == "memory" else case.notice(HELP)


def _change(case: Case, verb: Verb, rest: str) -> AnyEvent:
    first, *after = rest.split(None, 1) or [""]
    about = handoff_id(case.event.data.about or "")
    # In a handoff's own thread, a note may well start with a number.
    if (handoff := handoff_id(first)) and not (about and first[:1].isdigit()):
        rest = "".join(after)
    elif not (handoff := about):
        return case.notice(f"Name the handoff, as in: /{verb} H-42")
    to = None
    if verb == "reassign" and (named := re.fullmatch(r'(?:"([^"]+)"|(\S+))\s*(.*)', rest, re.DOTALL)):
        to, rest = named[1] or named[2], named[3]
    request = ChangeRequested(
        handoff=handoff, verb=verb, note=rest or None, to=to, conversation=case.conversation
    )
    return case.event.then(request, case.event.actor)


def _approval(state: State, case: Case, name: str, *, granted: bool) -> AnyEvent:
    if (approval := state.get(APPROVALS, name)) is None:
        return case.notice(f"No request called {name[:20]} waits for an answer.")
    answer = ApprovalAnswered(
        dialogue=approval.dialogue, approval=name, granted=granted, conversation=case.conversation
    )
    return case.event.then(answer, case.event.actor)


def _name_the_request(state: State, case: Case, command: str) -> str:
    dialogue = state.get(DIALOGUES, dialogue_of(case.agent, case.conversation)) if case.agent else None
    if dialogue and dialogue.turn and dialogue.turn.approvals:
        return f"Name the request: /{command} {' or '.join(dialogue.turn.approvals)}"
    if command == "deny":
        return "Name the request, as its notice shows. To turn a handoff down: /reject H-42"
    return "Name the handoff, as in: /approve H-42"


def _for_the_agent(case: Case, command: AgentCommand, argument: str) -> AnyEvent:
    if case.group:
        if command in ("stop", "status"):
            order = DiscussionCommanded(conversation=case.conversation, command=command)
            return case.event.then(order, case.event.actor)
        return case.notice(
            f"/{command} is for a chat with one agent. In a group there are /stop and /status."
        )
    is_asked = bool(case.thread and case.thread.waiting)
    if (agent := case.agent) and not is_asked:
        if not case.may_use(agent):
            return case.not_allowed(agent)
        dialogue = dialogue_of(agent, case.conversation)
        data = AgentCommanded(
            dialogue=dialogue, command=command, argument=argument[:200], setting=case.setting
        )
        return case.event.then(data, case.event.actor)
    if command in ("new", "reset") or (command == "stop" and is_asked):
        text = (
            "Stopped: that request goes nowhere."
            if command == "stop"
            else "The next message is a new request."
        )
        return case.event.then(QuestionDropped(conversation=case.conversation, text=text), ROUTER)
    if command == "status" and is_asked:
        return case.notice("A question waits for your answer.")
    return case.notice(
        "Nothing is under way here." if command in ("stop", "status") else "No agent is here yet."
    )


def _sign_in(case: Case) -> AnyEvent:
    if case.event.person not in case.charter.people:
        return case.notice("The dashboard is for the people in the charter.")
    if not is_in_chat(case.conversation):
        return case.notice("A link is sent only in chat. Here, run: fleetbus dashboard --person YOU")
    in_private = direct_line(case.event.actor) if case.setting.room else case.conversation
    text = f"This link signs you in to the dashboard, once, within {LINK_MINUTES} minutes:"
    return case.event.then(NoticePosted(conversation=in_private, text=text, sign_in=True), ROUTER)


def _memory(state: State, case: Case, words: list[str]) -> AnyEvent:
    charter, person = case.charter, case.event.person
    agents = [case.agent] if case.agent else charter.agents
    profiles = sorted({charter.profile_of(agent) for agent in agents if case.may_use(agent)})
    memories = recalled(state, profiles, person, case.setting.room)
    if len(words) != 2 or words[0].lower() != "forget":
        lines = [
            f"{each.id} ({each.profile}{', for everyone' * (each.scope == EVERYONE)}): {each.text}"
            for each in memories
        ]
        return case.notice(
            "\n".join([*lines, "To remove one: /memory forget ID"])
            if lines
            else "Nothing is remembered here."
        )
    memory = next((each for each in memories if each.id.lower() == words[1].lower()), None)
    if memory is None:
        return case.notice("There is no such memory here. See them with: /memory")
    if not may_forget(charter, person, memory):
        return case.notice(f"{memory.id} is for everyone, so only a member or an admin may remove it.")
    request = ForgettingRequested(
        profile=memory.profile, scope=memory.scope, memory=memory.id, conversation=case.conversation
    )
    return case.event.then(request, case.event.actor)
