"""Ctrl-C and SIGTERM."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = (signal.SIGINT, signal.SIGTERM)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in _STOPS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


@contextmanager
def interruptible() -> Iterator[None]:
    """For long work that blocks the event loop, which cannot act on a signal meanwhile."""
    handlers = [signal.signal(number, signal.default_int_handler) for number in _STOPS]
    try:
        yield
    finally:
        for number, handler in zip(_STOPS, handlers, strict=True):
            signal.signal(number, handler)
