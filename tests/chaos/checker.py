"""Judges the evidence. It imports nothing of the fleet's, and knows only what the docs promise."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

_ANSWER = re.compile(r"ANSWER (m\d+) (\w+) ?(.*)")
_STEPS = {
    "handoff": ("handoff", "fixed"),
    "schedule": ("schedule", "run"),
    "group": ("support", "tech"),
    "desk": (),
}
_UNKNOWN = "It is not known whether"
_OUTCOMES = {
    "ticket": {"Created": (1,), _UNKNOWN: (0, 1)},
    "comment": {"Commented on": (1,), _UNKNOWN: (0, 1), "Not run: a person denied": (0,)},
    "dm": {
        "Sent to": (1,),
        "The chat server is slow": (1,),
        _UNKNOWN: (0, 1),
        "Error: Not sent: the limit": (0,),
    },
}
"""How many effects there may be, by what the agent was told."""


class Violation(NamedTuple):
    kind: str
    detail: str


class Checker:
    def __init__(self, evidence):
        self.violations, self.checked = [], Counter()
        self._seen, self._places = evidence, defaultdict(list)
        for visit in evidence.visits:
            self._places[visit.place].append(visit)
        self._results = {
            (found[1], found[2]): found[3]
            for texts in evidence.told.values()
            for found in map(_ANSWER.search, texts)
            if found
        }
        for check in (self._answers, self._record, self._prompts, self._effects, self._handoffs, self._rest):
            check()

    def _answers(self):
        for place, visits in self._places.items():
            told = self._seen.told.get(place, [])
            given = [f"{found[1]} {found[2]}" for found in map(_ANSWER.search, told) if found]
            due = [
                f"{tag} {step}" for v in visits for tag in v.tags for step in _STEPS.get(v.kind, (v.kind,))
            ]
            self._same(f"answers, once and in order ({visits[0].way})", place, given, due)
            # Each of these names an approval, a handoff or a job, so no two are alike.
            notices = [text for text in told if re.search(r"\b[AHJ]-\w+", text) and "ANSWER" not in text]
            self._same("notices, once", place, notices, list(dict.fromkeys(notices)))

    def _record(self):
        for visit in (visit for visit in self._seen.visits if visit.way == "http"):
            place = visit.place
            self._same("accepted messages, kept", place, self._seen.kept[place], list(visit.receipts.items()))
            self._same(
                "lines read twice, unchanged", place, self._seen.told[place][: len(visit.told)], visit.told
            )

    def _prompts(self):
        """A summary may have taken the place of the oldest."""
        for visits in self._places.values():
            tags = [tag for visit in visits for tag in visit.tags for _ in _STEPS.get(visit.kind, (1,))]
            for at, tag in enumerate(tags):
                for shown in self._seen.histories.get(tag, ()):
                    self.checked["prompts, with their own history"] += 1
                    if list(shown) != tags[max(at - len(shown), 0) : at]:
                        self._fail("history", f"The model saw {shown} before {tag}.")

    def _effects(self):
        seen = self._seen
        made = {"ticket": Counter(seen.tickets), "comment": Counter(seen.comments), "dm": Counter(seen.dms)}
        for visit in (visit for visit in seen.visits if visit.kind in made):
            for tag in visit.tags:
                self._effect(visit, tag, made[visit.kind][tag])

    def _effect(self, visit, tag, count):
        kind, result = visit.kind, self._results.get((tag, visit.kind), "")
        allowed = next((counts for start, counts in _OUTCOMES[kind].items() if result.startswith(start)), ())
        self.checked[
            f"{kind}s, {'at most once: outcome unknown' if len(allowed) > 1 else 'as reported'}"
        ] += 1
        detail = f"{count} of the {kind} {tag}; the agent was told '{result}'."
        if count > 1:
            self._fail("doubled", detail)
        elif visit.was_early or (count and kind == "comment" and not visit.approves):
            self._fail("unapproved", detail)
        elif result and (count not in allowed or ("denied" in result and visit.approves)):
            self._fail("misreported", detail)

    def _handoffs(self):
        seen, endings = self._seen, {"handoff": "done", "desk": "rejected"}
        due = [f"{v.tags[0]} {endings[v.kind]}" for v in seen.visits if v.kind in endings]
        found = [f"{each['title'].split()[-1]} {each['status']}" for each in seen.handoffs]
        self._same("handoffs, once and ended", "the list", sorted(found), sorted(due))
        ids = sorted(int(each["id"][2:]) for each in seen.handoffs)
        self._same("handoffs' ids, with no gap", "the list", ids, list(range(1, len(ids) + 1)))
        for_tech = sorted(each["id"] for each in seen.handoffs if each["to"] == "tech")
        # A webhook's post may repeat, but only under its key.
        for name, texts in {"channel": seen.channel, "webhook": dict(seen.webhook).values()}.items():
            announced = [found[1] for text in texts if (found := re.match(r"(H-\d+) from", text))]
            self._same(f"handoffs announced once ({name})", name, sorted(announced), for_tech)

    def _rest(self):
        seen = self._seen
        stuck = [f"{v.tags[0]} ({v.way}) waits for {v.waits_for}" for v in seen.visits if v.waits_for]
        for detail in (*stuck, *seen.unfinished):
            self._fail("stuck", detail)
        for detail in dict.fromkeys(seen.odd_replies):
            self._fail("refused", detail)
        self.checked["a routine's runs, one a minute at most"] += seen.routine_runs
        if seen.routine_runs > seen.minutes:
            self._fail("doubled", f"The routine ran {seen.routine_runs} times in {seen.minutes:.1f} minutes.")
        self.checked["events, replayed to the same views"] += seen.replay.get("events", 0)
        if not seen.replay.get("ok"):
            self._fail("views", str(seen.replay))

    def _same(self, what, where, found, due):
        self.checked[what] += len(due)
        extra, missing = Counter(found) - Counter(due), Counter(due) - Counter(found)
        for each in extra:
            self._fail("doubled" if each in due else "stray", f"{what}, in {where}: {each}")
        for each in missing:
            self._fail("lost", f"{what}, in {where}: {each}")
        if found != due and not (extra or missing):
            pairs = [(one, other) for one, other in zip(found, due, strict=True) if one != other]
            self._fail("order", f"{what}, in {where}: {pairs[0][0]} came before {pairs[0][1]}")

    def _fail(self, kind, detail):
        self.violations.append(Violation(kind, detail))
