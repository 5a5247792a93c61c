"""The log of a process that keeps running, with no secret and nobody's message in it."""

import logging
import sys
import traceback
from datetime import UTC, datetime

from pydantic_core import to_json

from bus.handlers import TRAIL
from services.cli.terminal import plain

_OWN_LOGGERS = ("bus", "services")


def log_to_stderr(process: str) -> None:
    """Sentences on a terminal; anywhere else, a JSON object on each line."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Sentences(process) if sys.stderr.isatty() else _JsonLines(process))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in _OWN_LOGGERS:
        logging.getLogger(package).setLevel(logging.INFO)


class _JsonLines(logging.Formatter):
    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        return to_json(self._fields(record), ensure_ascii=True).decode()

    def _fields(self, record: logging.LogRecord) -> dict[str, str]:
        # What a library fills into its line, or an exception says, may be a secret or someone's message.
        is_own = record.name.partition(".")[0] in _OWN_LOGGERS
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            "logger": record.name,
            "message": record.getMessage() if is_own else str(record.msg).partition("\n")[0],
        }
        if trail := TRAIL.get():
            fields["trail"] = trail
        if record.exc_info and (error := record.exc_info[1]):
            fields["error"] = type(error).__name__
            fields["stack"] = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        return fields


class _Sentences(_JsonLines):
    def format(self, record: logging.LogRecord) -> str:
        fields = self._fields(record)
        line = f"{self.formatTime(record, '%H:%M:%S')} {self._process} {fields['message']}"
        if "trail" in fields:
            line += f" [{fields['trail']}]"
        if "error" in fields:
            line += f"\n{fields['stack']}\n{fields['error']}"
        return plain(line)
