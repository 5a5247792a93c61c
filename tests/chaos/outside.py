"""All that the fleet talks to: a model, a chat, YouTrack and a webhook, and the charter that names them."""

import re
from collections import defaultdict
from contextlib import asynccontextmanager

from tests.standins.model import Calls, Model
from tests.standins.webhook import Webhooks
from tests.standins.youtrack import YouTrack
from tests.support.chat import SERVERS

ASKERS = [f"asker{number}" for number in range(100)]
ROOMS, TICKETS = 4, 40
OFFICE_WORK = "holidays and sick leave"

_REQUEST = re.compile(r"^(?:\w+: )?(say|ticket|comment|dm|handoff|schedule|run|work|fixed) (m\d+)$", re.M)


@asynccontextmanager
async def outside(platform):
    async with Model(records=False) as model, YouTrack() as youtrack, Webhooks() as webhooks:
        with _watched(SERVERS[platform])() as chat:
            yield Outside(model, youtrack, webhooks, chat)


def _watched(server):
    class Watched(server):
        """Keeps the bot's words by place, since a search of all posts would soon cost more than the fleet."""

        def __init__(self):
            super().__init__()
            self.told = defaultdict(list)

        def _add(self, room, author, text, **fields):
            post = super()._add(room, author, text, **fields)
            if author == self.bot:
                self.told[room, post.thread].append(text)
            return post

    return Watched


class Outside:
    def __init__(self, model, youtrack, webhooks, chat):
        self.model, self.youtrack, self.webhooks, self.chat = model, youtrack, webhooks, chat
        self.users = {name: chat.add_user(name) for name in (*ASKERS, "reader", "peter")}
        self.rooms = [chat.add_room(f"room{number}", *self.users.values()) for number in range(ROOMS)]
        self.tech_room = chat.add_room("tech", self.users["peter"])
        self.readers_room = chat.dm(self.users["reader"])
        youtrack.project("WEB", "Website")
        for _ in range(TICKETS):
            youtrack.issue("WEB", "To comment on")
        self.histories = defaultdict(set)
        """For each request, the last few before it in each prompt that asked for it."""
        self.model_faults = []
        model.script = self._answer

    @property
    def secrets(self):
        account = self.chat.account()
        return {
            "CHAT_TOKEN": account.get("token") or account["bot_token"],
            "SLACK_APP_TOKEN": account.get("app_token"),
            "YOUTRACK_TOKEN": self.youtrack.token,
            "TECH_HOOK": self.webhooks.url("tech"),
        }

    def charter(self, edition):
        """Editions differ in people, departments and limits, but never in who may do the run's work."""
        platform = self.chat.name
        account = {key: value for key, value in self.chat.account().items() if key in ("url", "user_id")}
        agent = {"base_url": self.model.url, "daily_tokens": 10**12, "max_steps": 20 + edition % 5}
        tools = {
            "tools": ["youtrack.create", "youtrack.comment", "dm", "cron"],
            "approve": ["youtrack.comment"],
        }
        routines = {"routines": {"round": {"schedule": "every 1m", "prompt": "run m0"}}}
        people = {name: {"name": name, platform: user} for name, user in self.users.items()}
        passing = {"legal": {"owns": ["contracts with suppliers"]}} if edition % 2 else {}
        tech = {"members": ["peter"], "channel": f"{platform}:#tech", "notification_webhook_env": "TECH_HOOK"}
        return {
            "company": "Acme",
            "people": people | {f"visitor{edition}": {"name": "A visitor"}},
            "departments": {
                "support": {"owns": ["replying to customers' complaints"], "members": [f"visitor{edition}"]},
                "tech": {"owns": ["bugs and crashes in the product"], **tech},
                "office": {"owns": [OFFICE_WORK], "members": [f"visitor{edition}"]},
                **passing,
            },
            "profiles": {
                "support": {"model": "support", "context_tokens": 4000, **agent, **tools},
                "tech": {"model": "tech", **agent, **routines},
            },
            "tools": {"youtrack": {"url": self.youtrack.url, "projects": ["WEB"]}},
            "platforms": {platform: account | {"token_env": "CHAT_TOKEN", "profile": "support"}},
        }

    def _answer(self, request):
        """The same prompt always gets the same answer, so whatever is doubled is the fleet's doing."""
        if self.model_faults:
            return self.model_faults.pop()
        if request.last.endswith("Sum up the conversation above."):
            return "They have been talking."
        inputs = [
            found[0] for role, text in request.messages if role == "user" if (found := _REQUEST.findall(text))
        ]
        if "group chat" in request.last:
            has_spoken = any(role == "assistant" for role, _ in request.messages)
            return "PASS" if has_spoken else f"ANSWER {inputs[0][1]} {request.model}"
        if request.last_role == "tool":
            # A summary may have taken the request's place by now, but never the call's.
            tool, arguments = request.calls[-1]
            tag = re.search(r"m\d+", str(arguments))[0]
            return f"ANSWER {tag} {_VERBS[tool]} {' '.join(request.last.split()[:12])}"
        if not inputs:
            return f"ANSWER m0 confused by {request.messages}"
        verb, tag = inputs[-1]
        if verb == "say":
            self.histories[tag].add(tuple(earlier for _, earlier in inputs[-4:-1]))
        return Calls(_calls(tag)[verb]) if verb in _VERBS.values() else f"ANSWER {tag} {verb}"


def _calls(tag):
    return {
        "ticket": ("youtrack_create", {"summary": tag}),
        "comment": ("youtrack_comment", {"ticket_id": f"WEB-{int(tag[1:]) % TICKETS + 1}", "text": tag}),
        "dm": ("send_dm", {"to": "reader", "text": tag}),
        "handoff": ("handoff_task", {"to_department": "tech", "title": tag, "context": f"work {tag}"}),
        "work": ("complete_handoff", {"resolution": f"fixed {tag}"}),
        "schedule": ("schedule_job", {"schedule": "in 1s", "prompt": f"run {tag}"}),
    }


_VERBS = {tool: verb for verb, (tool, _) in _calls("m0").items()}
