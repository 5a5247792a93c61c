import asyncio
from types import SimpleNamespace

from services.ingress import listener
from services.platforms.errors import TryAgain
from tests.support.waiting import until


async def test_an_error_while_stopping_does_not_start_the_listener_again(monkeypatch):
    attempts = []

    async def closes_badly(_):
        attempts.append("listening")
        try:
            await asyncio.Future()
        finally:
            if len(attempts) == 1:
                raise TryAgain("The server went away.", "closed")

    monkeypatch.setattr(listener._Listener, "_listen", closes_badly)
    listening = asyncio.create_task(listener.listen(None, SimpleNamespace(keys=["slack"])))
    await until(lambda: attempts)
    listening.cancel()
    await until(lambda: listening.done() or len(attempts) > 1)
    assert listening.cancelled()
