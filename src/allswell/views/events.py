"""The event log, as it is and as it grows."""

from datetime import datetime, timedelta

from allswell.store import reports
from allswell.store.rows import EventRow
from allswell.store.transaction import Transaction

# Longer than any transaction lives, and wider than the number that can be open at once.
_WAIT_FOR_GAP, _WIDEST_GAP = timedelta(minutes=1), 200


class EventLog:
    """On PostgreSQL an event can commit after one with a higher id, so ids that were passed over are asked again."""

    def __init__(self, agent: str | None = None) -> None:
        self._agent = agent
        self._highest = 0
        self._gaps: dict[int, datetime] = {}

    def latest(self, tx: Transaction, now: datetime, limit: int) -> list[EventRow]:
        """Oldest first. `since_last` goes on from here."""
        self._note(reports.events_before(tx, None, _WIDEST_GAP), now)
        rows = reports.events_before(tx, self._agent, limit)
        # What committed between the two queries comes with `since_last`.
        return [row for row in rows if row.pk <= self._highest and row.pk not in self._gaps]

    def since_last(self, tx: Transaction, now: datetime) -> list[EventRow]:
        rows = reports.events_after(tx, self._highest, list(self._gaps))
        self._note(rows, now)
        self._gaps = {pk: since for pk, since in self._gaps.items() if now - since < _WAIT_FOR_GAP}
        return [row for row in rows if self._agent in (None, row.agent)]

    def _note(self, rows: list[EventRow], now: datetime) -> None:
        for row in rows:
            self._gaps.pop(row.pk, None)
            passed_over = range(max(self._highest + 1, row.pk - _WIDEST_GAP), row.pk)
            self._gaps |= dict.fromkeys(passed_over if self._highest or len(rows) < _WIDEST_GAP else (), now)
            self._highest = max(self._highest, row.pk)
        self._gaps = dict(list(self._gaps.items())[-5 * _WIDEST_GAP :])
