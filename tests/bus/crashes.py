"""Stops a job dead at each of its steps: a call to Redis, a sync, a rename or a removal."""

import itertools
import os
from contextlib import contextmanager
from pathlib import Path

import pytest


class Crash(BaseException):
    pass


@contextmanager
def crashing(bus, at):
    """From step `at` on, every step fails, so no clean-up runs either. Yields a list of the steps taken."""
    steps, counter = [], itertools.count()

    def guarded(real):
        def call(*args, **kwargs):
            if next(counter) >= at:
                raise Crash
            steps.append(real)
            return real(*args, **kwargs)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in (
            (bus.redis.connection_pool.connection_class, "send_packed_command"),
            (os, "fsync"),
            (Path, "rename"),
            (Path, "unlink"),
        ):
            patch.setattr(owner, name, guarded(getattr(owner, name)))
        yield steps


async def survives(bus, at, job):
    """Whether the job finished before its crash."""
    try:
        with crashing(bus, at):
            await job()
    except Crash:
        return False
    return True
