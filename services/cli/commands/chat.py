import sys
from typing import Annotated

import typer

from schemas.charter import OPERATOR
from services.cli.chatting import piped
from services.cli.chatting.chat import Chat
from services.cli.site import calling_as
from services.cli.terminal import As, command

To = Annotated[
    str | None,
    typer.Option("--profile", "-p", help="An agent, a group or such as support,tech; or the front desk."),
]


@command
async def chat(to: To = None, person: As = OPERATOR) -> None:
    on_a_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    async with calling_as(person) as caller:
        conversation = Chat(caller, to, live=on_a_terminal)
        async with conversation.opened():
            if on_a_terminal:
                from services.cli.chatting.screen import Screen

                await Screen(conversation).run()
            else:
                await piped.run(conversation)
