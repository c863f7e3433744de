"""Locks that end with their process, and that every write checks.

On one machine a process shows that it lives by its `Proof`. One on another machine cannot be asked that way, so on
PostgreSQL each also renews a lease. A process that is silent loses its locks, but silence proves nothing: it may only
be frozen, in the middle of a send.
"""

import contextlib
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from sqlalchemy import bindparam, func, select

from allswell.errors import StoreError, describe
from allswell.store.database import Database
from allswell.store.processes.proof import Proof, shown_by
from allswell.store.rows import LockRow, ProcessRow
from allswell.store.tables import locks, processes
from allswell.store.transaction import Transaction
from allswell.text import Json

RENEW_EVERY = 3.0
LEASE = timedelta(seconds=15)
GIVEN_UP_AFTER = timedelta(days=7)

Liveness = Literal["alive", "silent", "dead"]

_MINE = (locks.c.name == bindparam("lock")) & (locks.c.token == bindparam("mine"))
_STILL_HELD = select(locks.c.name).where(_MINE).with_for_update(read=True)
_RELEASE = locks.delete().where(_MINE)
_RELEASE_ALL = locks.delete().where(locks.c.process == bindparam("process"))
_PROCESSES = processes.select().order_by(processes.c.started_at)
_FORGET = processes.delete().where(processes.c.id == bindparam("process"))


class LockLost(StoreError):
    def __init__(self, name: str) -> None:
        super().__init__(f"another process has taken over {name}")


@dataclass(frozen=True)
class Lock:
    database: Database
    name: str
    token: str

    @contextlib.contextmanager
    def write(self, *, synced: bool = True) -> Iterator[Transaction]:
        """A transaction that commits only while the lock is held."""
        with self.database.write(synced=synced) as tx:
            if tx.quick(_STILL_HELD, lock=self.name, mine=self.token) is None:
                raise LockLost(self.name)
            yield tx


class Process:
    """This process as the others see it. It shows up in the database when it first takes a lock."""

    def __init__(self, database: Database, role: str) -> None:
        self.id = secrets.token_hex(8)
        self.role = role
        self._database = database
        self._folder = (
            database.path.with_name(f"{database.path.name}-alive")
            if database.path
            else Path(tempfile.gettempdir(), f"allswell-alive-{os.getuid()}")
        )
        self._proof: Proof | None = None
        self._held: dict[str, str] = {}
        self._mutex = threading.RLock()
        self._closed = threading.Event()

    @contextlib.contextmanager
    def lock(self, name: str, now: datetime | None = None) -> Iterator[Lock | None]:
        """Gives `None`, at once, if someone else has it."""
        lock = self._acquire(name, now)
        try:
            yield lock
        finally:
            if lock:
                # If this fails, `_renew` or the next `_acquire` clears the row.
                with contextlib.suppress(StoreError), self._database.write(synced=False) as tx:
                    tx.quick(_RELEASE, lock=name, mine=lock.token)
                del self._held[name]

    def is_locked(self, tx: Transaction, name: str) -> bool:
        row = tx.get(LockRow, name)
        return row is not None and (name in self._held if row.process == self.id else self._is_alive(tx, row.process))

    def all_held(self, tx: Transaction) -> set[str]:
        """The names of the locks that cannot be taken now."""
        alive = {row.id for row, liveness in self.all(tx) if liveness == "alive" and row.id != self.id}
        return {row.name for row in tx.all(LockRow, locks.select()) if row.process in alive} | set(self._held)

    def may_still_act(self, tx: Transaction, process: str | None) -> bool:
        """Whether another process, whose lock this one now has, might yet finish what it began."""
        row = tx.get(ProcessRow, process) if process not in (None, self.id) else None
        return row is not None and self.liveness(tx, row) != "dead"

    def liveness(self, tx: Transaction, row: ProcessRow) -> Liveness:
        shown = shown_by(self._folder / row.id)
        if shown == "dead" or not tx.is_postgres:
            return "silent" if shown == "frozen" else shown or "dead"
        silence = _now(tx) - row.seen_at
        return "alive" if silence < LEASE else "silent" if silence < GIVEN_UP_AFTER else "dead"

    def all(self, tx: Transaction) -> list[tuple[ProcessRow, Liveness]]:
        rows = tx.quick_all(ProcessRow, _PROCESSES)
        return [(row, self.liveness(tx, row)) for row in rows]

    def publish(self, revisions: Json) -> None:
        """Tell the others which agent files this runner has."""
        self._appear()
        with self._database.write() as tx:
            tx.execute(processes.update().where(processes.c.id == self.id), revisions=revisions)

    def close(self) -> None:
        self._closed.set()
        with self._mutex:
            if self._proof and self._proof.is_held:
                with contextlib.suppress(StoreError), self._database.write() as tx:
                    self._forget(tx, self.id)
                self._proof.close()
                self._proof = None

    def _acquire(self, name: str, now: datetime | None) -> Lock | None:
        self._appear()
        token = secrets.token_hex(8)
        if self._held.setdefault(name, token) != token:
            return None
        taken = False
        try:
            with self._database.write(synced=False) as tx:  # A power cut ends every lock anyway.
                free = tx.add_if_new(LockRow(name=name, process=self.id, token=token, taken_at=now))
                row = None if free else tx.get(LockRow, name, lock=True)
                if row and (row.process == self.id or not self._is_alive(tx, row.process)):
                    free = bool(tx.change(row, process=self.id, token=token, taken_at=now))
            taken = free
        finally:
            if not taken:
                del self._held[name]
        return Lock(self._database, name, token) if taken else None

    def _is_alive(self, tx: Transaction, process: str) -> bool:
        row = tx.get(ProcessRow, process)
        return row is not None and self.liveness(tx, row) == "alive"

    def _appear(self) -> None:
        with self._mutex:
            if self._proof and self._proof.is_held:
                return
            if self._proof:  # This is a forked child, which is another process.
                self.id, self._held = secrets.token_hex(8), {}
            try:
                proof = Proof(self._folder / self.id)
            except OSError as error:
                raise StoreError(f"cannot hold a lock in {self._folder}: {describe(error)}") from None
            with contextlib.ExitStack() as undo:
                undo.callback(proof.close)
                with self._database.write() as tx:
                    for row, liveness in self.all(tx):
                        if liveness == "dead":
                            self._forget(tx, row.id)
                    tx.add_if_new(self._row(tx))
                undo.pop_all()
            self._proof = proof
            if self._database.is_postgres:
                threading.Thread(target=self._keep_renewing, name="allswell-lease", daemon=True).start()

    def _row(self, tx: Transaction) -> ProcessRow:
        now, host = _now(tx), socket.gethostname()
        return ProcessRow(id=self.id, host=host, pid=os.getpid(), role=self.role, started_at=now, seen_at=now)

    def _forget(self, tx: Transaction, process: str) -> None:
        tx.quick(_RELEASE_ALL, process=process)
        tx.quick(_FORGET, process=process)
        tx.after_commit.append(lambda: (self._folder / process).unlink(missing_ok=True))

    def _keep_renewing(self) -> None:
        while not self._closed.wait(RENEW_EVERY):
            # During an outage nothing can be written under any lock, so there is nothing to do but try again.
            with contextlib.suppress(StoreError), self._database.write() as tx:
                self._renew(tx)

    def _renew(self, tx: Transaction) -> None:
        renewed = tx.execute(processes.update().where(processes.c.id == self.id), seen_at=_now(tx)).rowcount
        if not renewed and not self._closed.is_set():
            tx.add_if_new(self._row(tx))
        for row in tx.all(LockRow, locks.select().where(locks.c.process == self.id)):
            if self._held.get(row.name) != row.token:
                tx.execute(_RELEASE, lock=row.name, mine=row.token)


def _now(tx: Transaction) -> datetime:
    """Real time, whatever clock the runs are given: a process is alive or not in the real world."""
    now: datetime = tx.execute(select(func.clock_timestamp())).scalar_one() if tx.is_postgres else datetime.now(UTC)
    return now
