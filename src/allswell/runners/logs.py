"""One JSON object a line on standard error."""

import contextlib
import json
import logging
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from allswell.outcomes import is_trouble
from allswell.redaction import redact
from allswell.runtime.scope import Event
from allswell.text import Json

# A library may quote a URL whose path or query is a credential that nobody registered, such as a socket's ticket.
_URL = re.compile(r"\b((?:http|ws)s?://)(?:[^/\s@]*@)?([^/?#\s]+)\S*")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: Json = {"at": at, "level": record.levelname.lower()}
        if isinstance(event := getattr(record, "event", None), Event):
            worrying = event.kind == "incident" or (event.kind == "run" and is_trouble(event.data["outcome"]))
            line |= {"level": "warning"} if worrying else {}
            line |= {"event": event.kind, "agent": event.agent, "run": event.run_id}
            line |= {key: value for key, value in event.data.items() if key not in line}
        else:
            line |= {"logger": record.name, "message": _safe(record.getMessage())}
            line |= {"traceback": _safe(self.formatException(record.exc_info))} if record.exc_info else {}
        return json.dumps(line, default=str)


@contextlib.contextmanager
def json_logs() -> Iterator[None]:
    """Libraries are heard only from warnings up: below that they log each request's URL."""
    # A stream of its own, since the owner's code may close the shared one.
    stream = open(2, "w", closefd=False) if sys.stderr is sys.__stderr__ else sys.stderr  # noqa: SIM115
    handler, root, own = logging.StreamHandler(stream), logging.getLogger(), logging.getLogger("allswell")
    handler.setFormatter(JsonLines())
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("allswell"))
    level = own.level
    root.addHandler(handler)
    own.setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        own.setLevel(level)
        root.removeHandler(handler)


def _safe(text: str) -> str:
    return _URL.sub(r"\1\2", redact(text))
