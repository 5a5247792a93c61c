"""What people do: each visit is one conversation, over HTTP, in a chat's thread or in a DM."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from tests.chaos.outside import ASKERS, OFFICE_WORK

WEIGHTS = {"say": 8, "ticket": 2, "comment": 2, "dm": 1, "handoff": 1, "schedule": 1, "group": 1, "desk": 1}
WAYS = ("http", "http", "http", "thread", "thread", "direct")
_ONLY_HTTP = ("group", "desk")
_ONE_AT_A_TIME = ("handoff", "schedule", "comment", *_ONLY_HTTP)


@dataclass
class Visit:
    kind: str
    way: str
    person: str
    tags: list
    """Each message carries one, such as m17, and so does all that comes of it."""
    approves: bool = True
    gap_s: float = 0
    """Between its messages, so that a fault can fall there."""
    told: list = field(default_factory=list)
    """What the person had been told when they left."""
    waits_for: str | None = None
    was_early: bool = False
    """Whether the call had been made before the person answered the request for approval."""
    receipts: dict = field(default_factory=dict)
    """The event that the fleet named when it accepted each message over HTTP."""
    place: object = None

    @property
    def messages(self):
        return len(self.tags) + (self.kind == "comment")


def plan(messages, chance):
    """Kinds are dealt from a shuffled deck, so that even a short run has them all."""
    visits, tags, deck = [], (f"m{number}" for number in count(1)), []
    while messages > 0:
        deck = deck or chance.sample(list(WEIGHTS), counts=WEIGHTS.values(), k=sum(WEIGHTS.values()))
        kind = deck.pop()
        way = "http" if kind in _ONLY_HTTP else chance.choice(WAYS)
        size = 1 if kind in _ONE_AT_A_TIME else chance.randint(1, 8 if kind == "say" else 2)
        person = chance.choice(ASKERS)
        approves, gap_s = chance.random() < 0.7, chance.choice((0, 0, 0.3))
        visits.append(Visit(kind, way, person, [next(tags) for _ in range(size)], approves, gap_s))
        messages -= visits[-1].messages
    return visits


class Visitors:
    def __init__(self, fleet):
        self._fleet, self._in_their_dm = fleet, defaultdict(asyncio.Lock)
        self.sent = 0

    async def make(self, visit):
        line = (_Http if visit.way == "http" else _Chat)(self._fleet, visit)
        async with self._in_their_dm[visit.person] if visit.way == "direct" else asyncio.Lock():
            try:
                async with asyncio.timeout(self._fleet.options.patience_s):
                    await self._talk(visit, line)
                visit.waits_for = None
            except TimeoutError:
                pass

    async def _talk(self, visit, line):
        """Messages go one after the other, with no wait for their answers."""
        words = {"group": "say", "desk": OFFICE_WORK}.get(visit.kind, visit.kind)
        for tag in visit.tags:
            await self._say(visit, line, f"{words} {tag}", tag)
            await asyncio.sleep(visit.gap_s)
        match visit.kind:
            case "comment":
                approval = (await line.hears(rf'(?s)"{tag}".*approve (A-\w+)'))[1]
                visit.was_early = tag in comments(self._fleet.outside.youtrack)
                await self._say(
                    visit, line, f"!{'approve' if visit.approves else 'deny'} {approval}", approval
                )
            case "handoff":
                handoff = (await line.hears(rf"ANSWER {tag} handoff .*(H-\d+)"))[1]
                await self._decide(visit, "peter", handoff, "approve")
                await line.hears(f"(?s)ANSWER {tag} fixed|{handoff} was closed")
            case "desk":
                await self._decide(visit, "operator", (await line.hears(r"H-\d+"))[0], "reject")
                return
            case "schedule":
                await line.hears(f"ANSWER {tag} run")
        for each in visit.tags:
            await line.hears(f"ANSWER {each} {'tech' if visit.kind == 'group' else visit.kind}")

    async def _say(self, visit, line, text, name):
        visit.waits_for = f"'{text}' to be accepted"
        await line.say(text, name)
        self.sent += 1

    async def _decide(self, visit, person, handoff, verb):
        visit.waits_for = f"{verb} {handoff}"
        # A repeat finds the handoff decided already.
        await self._fleet.call(person, "POST", f"/api/handoffs/{handoff}/{verb}", also=(409,))


def comments(youtrack):
    issues = (issue for issue in youtrack.issues.values() if issue["comments"])
    return [comment["text"].split()[0] for issue in issues for comment in issue["comments"]]


class _Line:
    def __init__(self, fleet, visit):
        self._fleet, self._visit = fleet, visit

    async def hears(self, pattern):
        visit, pause_s = self._visit, 0.1
        visit.waits_for = pattern
        while not (found := next(filter(None, (re.search(pattern, text) for text in visit.told)), None)):
            await asyncio.sleep(pause_s := min(2 * pause_s, 1.5))
            visit.told = await self._told()
        return found


class _Http(_Line):
    async def say(self, text, name):
        visit = self._visit
        visit.place = visit.tags[0]
        to = {"group": "support,tech", "desk": ""}.get(visit.kind, "support")
        body = {"text": text, "id": name, "conversation": visit.place, "to": to}
        visit.receipts[text] = (await self._fleet.call(visit.person, "POST", "/api/messages", body))["event"]

    async def _told(self):
        return [line["text"] for line in await lines_of(self._fleet, self._visit) if line["role"] != "person"]


async def lines_of(fleet, visit):
    found = await fleet.call(visit.person, "GET", f"/api/conversations/{visit.place}", also=(404,))
    return found.get("messages", [])


class _Chat(_Line):
    _start = 0

    async def say(self, text, name):
        outside, visit = self._fleet.outside, self._visit
        chat, user = outside.chat, outside.users[visit.person]
        if visit.way == "direct":
            if not visit.place:
                visit.place = chat.dm(user), None
                self._start = len(chat.told[visit.place])
            chat.say(visit.place[0], user, text)
        else:
            room, thread = visit.place or (outside.rooms[int(name[1:]) % len(outside.rooms)], None)
            posted = chat.say(room, user, f"{chat.mention()} {text}", thread=thread)
            visit.place = room, thread or posted

    async def _told(self):
        return self._fleet.outside.chat.told[self._visit.place][self._start :]
