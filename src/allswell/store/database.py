"""An open database."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, cast

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

from allswell.clock import Clock
from allswell.errors import StoreError, describe
from allswell.store import engines, schema
from allswell.store.transaction import Transaction

_FAILURES = (DBAPIError, sqlite3.Error, OSError)


class Database:
    def __init__(self, url: str, *, create: bool = True) -> None:
        """Without `create`, a database that does not exist yet is `NoState`."""
        self.url = engines.parse(url)
        self.is_postgres = self.url.drivername != "sqlite"
        self.path = None if self.is_postgres else engines.sqlite_path(self.url)
        self.name = str(self.path or f"PostgreSQL at {self.url.host}:{self.url.port or 5432}/{self.url.database}")
        self.engine = engines.connect(self.url)
        self._idle: list[tuple[Connection, sqlite3.Connection]] = []
        self._file: int | None = None
        self._has_log = self._was_filled = False
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN")

    def write(self, *, synced: bool = True) -> AbstractContextManager[Transaction]:
        """One that is not `synced` survives a crash, but on SQLite a power cut only once a later one is synced."""
        return self._transaction("BEGIN IMMEDIATE", synced)

    def clock(self) -> Clock:
        """The one clock that all who share this database agree on."""
        return _ServerClock(self) if self.is_postgres else Clock()

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection, _ in idle:
            connection.close()
        self.engine.dispose()

    def _prepare(self, create: bool) -> None:
        if self.path and not self.path.exists():
            if not create:
                raise NoState(self.name)
            try:
                engines.create_sqlite(self.path)
            except _FAILURES as error:
                raise self._explained(error) from None
        self._file = _inode(str(self.path)) if self.path else None
        with self.read() as tx:
            found = schema.revision(tx.connection)
        self._has_log = _inode(f"{self.name}-wal") is not None
        if found is None and self.is_postgres and not create:
            raise NoState(self.name)
        if found != schema.REVISIONS[-1]:
            with self.write() as tx:
                tx.take_turn("schema")
                schema.bring_up_to_date(tx.connection, self.name)
        self._was_filled = bool(self.path and _inode(self.name, unless_empty=True))

    @contextmanager
    def _transaction(self, begin: str, synced: bool = True) -> Iterator[Transaction]:
        try:
            if self.is_postgres:
                with self.engine.begin() as connection:
                    yield (tx := Transaction(connection))
            else:
                connection, driver = self._take_sqlite()
                try:
                    if not synced:
                        driver.execute("PRAGMA synchronous=NORMAL")
                    driver.execute(begin)
                    yield (tx := Transaction(connection, driver))
                    driver.commit()
                    if not synced:
                        driver.execute("PRAGMA synchronous=FULL")
                except BaseException:
                    connection.close()
                    raise
                self._idle.append((connection, driver))
        except _FAILURES as error:
            raise self._explained(error) from None
        for action in tx.after_commit:
            action()

    def _take_sqlite(self) -> tuple[Connection, sqlite3.Connection]:
        """Connections are kept here, since going through the pool takes as long as a small transaction."""
        # SQLite would go on writing to a file that is emptied or has no name, and call each commit a success.
        has_lost_its_log = self._idle and self._has_log and _inode(f"{self.name}-wal") is None
        if has_lost_its_log or _inode(self.name, unless_empty=self._was_filled) != self._file:
            raise Replaced(self.name)
        try:
            return self._idle.pop()
        except IndexError:
            connection = self.engine.connect()
            connection.detach()
            return connection, cast(sqlite3.Connection, connection.connection.dbapi_connection)

    def _explained(self, error: Exception) -> StoreError:
        cause: Any = error.orig if isinstance(error, DBAPIError) else error
        damaged = getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        fix = "; it is damaged, so restore it from a backup" if damaged else ""
        return StoreError(f"cannot use {self.name}: {describe(cause)}{fix}")


class NoState(StoreError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no state yet in {name}")


class Replaced(StoreError):
    """This process must not go on: what it believes is stored is not."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} was deleted or replaced while in use; restore a backup, or start afresh, which may repeat items"
        )


def _inode(path: str, *, unless_empty: bool = False) -> int | None:
    try:
        found = os.stat(path)  # noqa: PTH116 - it is on the path of every transaction
    except FileNotFoundError:
        return None
    return None if unless_empty and not found.st_size else found.st_ino


class _ServerClock(Clock):
    """This machine's clock plus its distance from the server's, measured again every few seconds."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._offset = timedelta()
        self._measured_at = float("-inf")

    def now(self) -> datetime:
        if abs(time.time() - self._measured_at) > 10:
            self._measured_at = time.time()
            try:
                with self._database.read() as tx:
                    self._offset = tx.execute(select(func.clock_timestamp())).scalar_one() - datetime.now(UTC)
            except StoreError:
                pass  # Keep the last distance; whoever needs the database will report the outage.
        return datetime.now(UTC) + self._offset
