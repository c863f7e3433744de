"""Health means that the last tick finished, not that the process lives."""

import operator
from collections.abc import Sequence
from datetime import datetime, timedelta

from allswell.runtime.scope import Runtime
from allswell.store.database import Replaced
from allswell.store.rows import FactRow
from allswell.store.totals import schema_and_last_rows
from allswell.store.transaction import Transaction

RECORD_EVERY, STALE_AFTER = timedelta(seconds=10), timedelta(seconds=90)


class Pulse:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._finished: datetime | None = None
        self._recorded: datetime | None = None
        self._failed, self._counted = False, 0
        self._extent: Sequence[int] = ()

    def check_for_a_restore(self) -> None:
        """SQLite's own `.restore` keeps the file. It shows as a new schema version with fewer rows, at once."""
        if not self._runtime.database.is_postgres:
            with self._runtime.database.read() as tx:
                before, now = self._extent, schema_and_last_rows(tx)
            if before and now[0] != before[0] and any(map(operator.lt, now[1:], before[1:])):
                raise Replaced(self._runtime.database.name)
            self._extent = now

    def finished(self) -> None:
        """A tick has looked for what is due and handed it on. The write also proves that the database takes writes."""
        now = self._runtime.clock.now()
        if self._failed or self._recorded is None or abs(now - self._recorded) >= RECORD_EVERY:
            fact = FactRow(name="tick", value={"at": now.isoformat()})
            with self._runtime.database.write() as tx:
                if not tx.add_if_new(fact):
                    tx.change(fact, value=fact.value)
                count = self._count(tx)
            self._counted = count
            self._recorded = now
        self._finished, self._failed = now, False

    def _count(self, tx: Transaction) -> int:
        """The count only rises, so a lower one means that an older copy has been put in the database's place."""
        tx.add_if_new(FactRow(name="ticks", value={"count": 0}))
        fact = tx.one(FactRow, "ticks", lock=True)
        if fact.value["count"] < self._counted:
            raise Replaced(self._runtime.database.name)
        count: int = tx.change(fact, value={"count": fact.value["count"] + 1}).value["count"]
        return count

    def failed(self) -> None:
        self._failed = True

    def problem(self) -> str | None:
        """Anyone may read it, so it names no agent, path or host."""
        if self._failed:
            return "the last tick failed; see the log"
        if self._finished is None:
            return "no tick has finished yet"
        age = self._runtime.clock.now() - self._finished
        return f"the last tick finished {age.total_seconds():.0f} seconds ago" if age > STALE_AFTER else None
