"""Connecting to SQLite or PostgreSQL, with the settings that the promises depend on."""

import contextlib
import os
import re
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from allswell import redaction
from allswell.errors import UsageError
from allswell.store import schema

PATIENCE = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10}
NEEDS_EXTRA = "PostgreSQL needs the cluster extra; install allswell again with it, as in pip install '.[cluster]'"
_FORMS = "write sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"


def parse(url: str) -> URL:
    if re.match(r"[\w+]+://[^:/]+:[^@]*@[^=]*@", url):  # The rest of the password would be taken for a host, and shown.
        raise UsageError("the database URL has an @ in its password; write that as %40")
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise UsageError(f"the database URL cannot be read; {_FORMS}") from None
    backend = parsed.drivername.partition("+")[0]
    if backend in ("postgres", "postgresql"):
        for password in (parsed.password, *parsed.normalized_query.get("password", ())):
            redaction.add_credential(password or "")
        return parsed.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise UsageError(f"the database URL is neither SQLite nor PostgreSQL; {_FORMS}")
    if parsed.database in (None, "", ":memory:"):
        raise UsageError("a database in memory would forget what was sent; write sqlite:///PATH")
    return URL.create("sqlite", database=str(sqlite_path(parsed)))


def sqlite_path(url: URL) -> Path:
    return Path(url.database or "").expanduser().resolve()


def connect(url: URL) -> Engine:
    return _sqlite(sqlite_path(url)) if url.drivername == "sqlite" else _postgres(url)


def create_sqlite(path: Path) -> None:
    """Build it aside and link it into place. A file at `path` is then always whole, so an empty one is damage."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.new-")
    os.close(descriptor)
    try:
        with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(f"PRAGMA synchronous=FULL; BEGIN; {schema.for_sqlite()}; COMMIT")
            connection.execute("PRAGMA journal_mode=WAL")
        os.link(draft, path)
    except FileExistsError:
        pass  # Another process got there first.
    finally:
        Path(draft).unlink()


def _sqlite(path: Path) -> Engine:
    def open_file() -> sqlite3.Connection:
        # mode=rw: a file that vanished must be an error, not a new empty database.
        uri = f"{path.as_uri()}?mode=rw"
        return sqlite3.connect(
            uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False, cached_statements=512
        )

    engine = create_engine(URL.create("sqlite", database=str(path)), creator=open_file, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def sync_every_commit(connection: sqlite3.Connection, record: Any) -> None:
        connection.execute("PRAGMA synchronous=FULL")

    return engine


def _postgres(url: URL) -> Engine:
    try:
        import psycopg
    except ImportError:
        raise UsageError(NEEDS_EXTRA) from None

    options = {name: value for name, value in PATIENCE.items() if name not in url.query}
    engine = create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def never_block_a_successor(connection: "psycopg.Connection[Any]", record: Any) -> None:
        # A worker frozen inside a transaction would otherwise keep its row locks for ever.
        connection.execute("SET idle_in_transaction_session_timeout = '10s'")
        connection.commit()

    return engine
