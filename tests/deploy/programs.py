"""Other projects' programs, which these tests run where they are installed."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(
        bool(missing), reason=f"not on PATH: {', '.join(missing)} (see docs/deployment.md)"
    )


def output(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextmanager
def running(words, log, **options):
    with log.open("w") as file:
        process = subprocess.Popen(list(map(str, words)), stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(f"{log.name}:\n{log.read_text()[-2000:]}")
