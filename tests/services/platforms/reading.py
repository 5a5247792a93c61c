import asyncio

from services.platforms.errors import TryAgain


async def heard(messages):
    """The next message that is no noise."""
    return (await up_to(messages, lambda message: message.noise is None))[-1]


async def up_to(messages, is_last):
    seen = []
    async with asyncio.timeout(10):
        while not seen or not is_last(seen[-1]):
            seen.append(await anext(messages))
    return seen


async def all_of(page):
    messages = list(page.messages)
    while page.more:
        try:
            page = await page.more()
        except TryAgain:
            continue
        messages += page.messages
    return messages
