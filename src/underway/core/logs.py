"""A process logs one JSON object a line, in ASCII, so that no text can end its line or steer a terminal."""

import contextlib
import json
import logging
import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

_FIELDS = "subdomain", "engine", "cluster", "release", "object", "reason"
"""A log call may give these fields as `extra`."""
_LONGEST_TEXT = 6000
_LINE = re.compile(
    r'^\{"time": "[^"]+", "level": "\w+", "role": "[^"]+", "message": "((?:[^"\\]|\\.)*)".*', re.M
)
_TERMINATION_LOG = Path("/dev/termination-log")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z",
            "level": record.levelname.lower(),
            "role": record.name,
            "message": record.getMessage()[:_LONGEST_TEXT],
        }
        line |= {field: str(value) for field in _FIELDS if (value := getattr(record, field, None))}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)[-_LONGEST_TEXT:]
        return json.dumps(line)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    sys.excepthook = _report_crash


def messages_only(log: str) -> str:
    """Make a piece of any container's log readable, by cutting our own JSON lines down to their messages."""
    return _LINE.sub(lambda line: line[1].replace('\\"', '"'), log)


def leave_last_words(role: str, words: str, level: int = logging.ERROR) -> None:
    """Write `words` to the log, and as the pod's termination message, which commands show.

    A signal handler may call this function.
    """
    line = JsonLines().format(logging.LogRecord(role, level, "", 0, words, None, None))
    os.write(sys.stderr.fileno(), f"{line}\n".encode())
    _tell_kubelet(words)


def _report_crash(kind: type[BaseException], error: BaseException, _: object) -> None:
    words = f"crashed: {kind.__name__}: {error}"
    logging.getLogger("process").error("%s", words, exc_info=error)
    _tell_kubelet(words)


def _tell_kubelet(words: str) -> None:
    with contextlib.suppress(OSError):
        if _TERMINATION_LOG.exists():
            _TERMINATION_LOG.write_text(words, errors="replace")
