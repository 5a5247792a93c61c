import asyncio
import inspect
import time


async def until(condition, seconds=30):
    """Waits for `condition()`, plain or async, to be true, and returns its value."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"Still {value!r} after {seconds} s"
        await asyncio.sleep(0.01)
