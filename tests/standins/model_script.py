"""What a stand-in model's script is given, and what it may return."""

import json
from dataclasses import dataclass, field


@dataclass
class Request:
    """The same shape for every format."""

    api: str
    model: str
    key: str | None
    streamed: bool
    body: dict = field(repr=False)
    headers: dict = field(repr=False)
    system: str = field(default="", repr=False)
    messages: list = field(default_factory=list)
    """`(role, text)`, where a role is user, assistant or tool. Each tool result is one entry."""
    calls: list = field(default_factory=list)
    """`(name, arguments)` of each tool call in the history."""
    tools: list = field(default_factory=list)
    cancelled: bool = False

    @property
    def last(self):
        return self.messages[-1][1]

    @property
    def last_role(self):
        return self.messages[-1][0]


class Answer:
    text = ""
    calls = ()
    finish = "stop"


class Says(Answer):
    def __init__(self, text):
        self.text = text


class Calls(Answer):
    """Each call is `(tool, arguments)`. Only OpenAI's format and Anthropic's stream can hold broken JSON."""

    finish = "calls"

    def __init__(self, *calls, text=""):
        self.text = text
        self.calls = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in calls]


class CutOff(Calls):
    """The output limit was reached, perhaps in the middle of a call."""

    finish = "length"

    def __init__(self, text, *calls):
        super().__init__(*calls, text=text)


class Refusal(Answer):
    finish = "refusal"


class Empty(Answer):
    pass


@dataclass
class Drop(Answer):
    """The connection ends early: a stream's after `text`. If `tidy`, HTTP itself sees nothing wrong."""

    text: str = "I was about to"
    tidy: bool = False


class Fault(Exception):
    """Returned by a script, or raised by a format's checks."""

    message = ""
    after_s = None
    late = False


@dataclass
class RateLimited(Fault):
    after_s: float | None = 1


@dataclass
class Overloaded(Fault):
    late: bool = False
    """It comes after HTTP 200: inside a stream, or else as OpenRouter's body."""


class Overflow(Fault):
    pass


class QuotaExhausted(Fault):
    pass


class UnknownModel(Fault):
    pass


class WrongKey(Fault):
    pass


@dataclass
class Invalid(Fault):
    message: str = "Invalid request."


@dataclass
class Raw:
    """An answer to the letter, for what one particular server does."""

    status: int
    body: dict | str
    headers: dict = field(default_factory=dict)
