"""Sums up a history that has outgrown the model's context."""

from schemas.charter import Profile
from schemas.events.turns import Reply
from services.agent.models import Models
from services.agent.prompt import CHARS_A_TOKEN, Input, Message, Prompt, transcript
from services.agent.providers import Overflow

_SHORTEST_TRANSCRIPT = 2000
_TASK = """You sum up a conversation for the agent who will carry it on with nothing else to go by.
Keep who the people are, how they like to work, what was asked, decided and done, every id, name and figure \
that still matters, and what remains open. Write only the summary, in under 500 words."""


async def sum_up(models: Models, profile: Profile | None, messages: list[Message]) -> Reply:
    """What did not fit must still be summed up, so the middle goes until the rest does fit."""
    text = "\n\n".join(transcript(messages))
    room = min(len(text), profile.context_tokens * CHARS_A_TOKEN) if profile else len(text)
    while True:
        kept = text if room >= len(text) else f"{text[: room // 3]}\n[…]\n{text[-2 * room // 3 :]}"
        try:
            return await models.ask(Prompt(_TASK, [Input(f"{kept}\n\nSum up the conversation above.")]))
        except Overflow:
            if (room := room // 2) < _SHORTEST_TRANSCRIPT:
                raise
