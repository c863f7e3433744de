"""The rows of a query. The database itself keeps it from writing."""

import contextlib
import hashlib
import os
import re
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import Field, SecretStr, field_validator

from allswell import redaction
from allswell.connectors.records.listing import ListingSource
from allswell.connectors.records.source import MAX_RECORDS
from allswell.errors import Cause, Unreadable, describe
from allswell.protocols.context import Context
from allswell.protocols.settings import Duration, Secret
from allswell.text import Json, compact
from allswell.threads import in_thread
from allswell.tools.results import BadResult, jsonable

MAX_CHARACTERS = 50_000_000
_SQLITE = re.compile(r"sqlite(?:\+\w+)?:///(.+)", re.IGNORECASE)
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(.*)", re.IGNORECASE)


class SqlSource(ListingSource):
    """A read-only query on SQLite or PostgreSQL. A new or changed row is an item."""

    url: Secret = Field(description="`sqlite:///FILE`, from the home, or `postgresql://USER:PASSWORD@HOST/DATABASE`.")
    query: str = Field(min_length=1, description="One `SELECT`. A row that leaves its result counts as resolved.")
    max_rows: int = Field(10_000, ge=1, le=MAX_RECORDS, description="A larger result is refused, never cut.")
    timeout: Duration = Field(timedelta(seconds=30), description="For connecting, and for the query.")

    @field_validator("url")
    @classmethod
    def _known_database(cls, secret: SecretStr) -> SecretStr:
        url = secret.get_secret_value()
        if postgres := _POSTGRES.fullmatch(url):
            # Such a URL is split in the wrong place, and errors would then quote a piece of the password as the host.
            if re.match(r"[^/?]*:[^?]*[@/#\[\]][^?]*@", postgres[1]):
                raise ValueError("percent-encode the password: write @ as %40, / as %2F, # as %23, [ as %5B, ] as %5D")
            parts = urlsplit(url)
            for password in (parts.password or "", *parse_qs(parts.query).get("password", ())):
                redaction.add_credential(password)
                redaction.add_credential(unquote(password))
        elif not _SQLITE.fullmatch(url):
            raise ValueError("write sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE")
        return secret

    def lists_what_is_open(self) -> bool:
        return True

    async def list_records(self, context: Context) -> Sequence[Json]:
        url = self.url.get_secret_value()
        if sqlite := _SQLITE.fullmatch(url):
            return await in_thread(lambda: self._ask_sqlite(context.path(sqlite[1])))
        return await in_thread(lambda: self._ask_postgres(_POSTGRES.sub(r"postgresql://\1", url)))

    def _ask_sqlite(self, path: Path) -> list[Json]:
        import sqlite3

        if not path.is_file():
            raise Unreadable(f"there is no database file {path.name}; a relative path starts at the home", "missing")
        seconds = self.timeout.total_seconds()
        deadline = time.monotonic() + seconds
        try:
            with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", seconds, uri=True)) as db:
                db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO write even in this mode.
                db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
                db.text_factory = lambda data: data.decode(errors="replace")
                rows = db.execute(self.query)
                return self._records([column[0] for column in rows.description or ()], rows)
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name == "SQLITE_INTERRUPT":
                raise self._too_slow() from None
            raise Unreadable(f"SQLite said: {error}", "unreachable" if name == "SQLITE_BUSY" else "other") from None

    def _ask_postgres(self, url: str) -> list[Json]:
        try:
            import psycopg
        except ImportError:
            raise Unreadable("PostgreSQL needs a driver: pip install 'psycopg[binary]'") from None

        seconds, late = self.timeout.total_seconds(), threading.Event()
        try:
            # Closed without a commit. A server-side cursor takes one statement only, so none can end the transaction.
            with (
                contextlib.closing(psycopg.connect(url, connect_timeout=max(2, round(seconds)))) as db,
                _shut_after(seconds, db.fileno(), late),
            ):
                db.read_only = True
                db.execute("select set_config('statement_timeout', %s, true)", [f"{max(1, round(seconds * 1000))}"])
                with db.cursor("allswell") as rows:
                    rows.itersize = 1000
                    rows.execute(self.query.encode())
                    return self._records([column.name for column in rows.description or ()], rows)
        except psycopg.Error as error:
            if late.is_set() or isinstance(error, psycopg.errors.QueryCanceled):
                raise self._too_slow() from None
            said = error.diag.message_primary or describe(error)
            cause: Cause = "unreachable" if isinstance(error, psycopg.OperationalError) else "other"
            if "authentication failed" in said:
                cause = "credentials"
            hint = "; the query must be one SELECT" if isinstance(error, psycopg.errors.SyntaxError) else ""
            raise Unreadable(f"PostgreSQL said: {said}{hint}", cause) from None

    def _records(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[Json]:
        counts = Counter(column.casefold() for column in columns)
        if not columns:
            raise Unreadable("the query has no result; it must be one SELECT")
        if self.id.casefold() not in counts and not self.when:
            raise Unreadable(f"the result has no column {self.id}; set id to one of {', '.join(columns)}")
        if repeated := [column for column, count in counts.items() if count > 1]:
            raise Unreadable(f"two columns are called {repeated[0]}; rename one with AS")
        records: list[Json] = []
        size = 0
        for row in rows:
            records.append(dict(zip(columns, map(_cell, row), strict=True)))
            size += len(compact(records[-1]))
            if len(records) > self.max_rows:
                raise Unreadable(f"over {self.max_rows:,} rows; narrow the query or raise max_rows", "too_large")
            if size > MAX_CHARACTERS:
                raise Unreadable(f"the result is over {MAX_CHARACTERS // 10**6} MB; select less", "too_large")
        return records

    def _too_slow(self) -> Unreadable:
        seconds = self.timeout.total_seconds()
        return Unreadable(f"the query took over {seconds:g}s; make it faster or raise timeout", "unreachable")


@contextlib.contextmanager
def _shut_after(seconds: float, descriptor: int, late: threading.Event) -> Iterator[None]:
    """`statement_timeout` is the server's to keep, so it does not end the wait for one that has gone silent."""

    def shut() -> None:
        late.set()
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    # A copy, since the driver may close its own and the number then go to another connection.
    with socket.socket(fileno=os.dup(descriptor)) as connection:
        timer = threading.Timer(seconds, shut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _cell(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"[{len(value):,} bytes, {hashlib.sha256(value).hexdigest()[:16]}]"
    try:
        return jsonable(value)
    except BadResult:  # Such as a range, which reads well enough as text.
        return str(value)
