"""Lays what a replaced state knows over a backup. It goes by the schema, so a new table needs no code here.

Usually the replaced state grew out of the backup, and its rows simply win. Where it is damaged, or began afresh after
a loss, nobody knows all that happened: what can be read is still carried, and vouches for nothing.
"""

import contextlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Table

from allswell.store import direct, tables
from allswell.store.rows import OPEN, UNSETTLED

Record = dict[str, Any]
"""A row as SQLite has it."""
Extent = Literal["all", "some", "nothing"]

_OF_THE_MOMENT = (tables.processes, tables.locks)
_NUMBERS_OF = {"run": "runs", "task": "tasks", "item": "inbox", "items": "inbox", "skipped": "inbox"}
_NAMES_OF_A_ROW = ("id", "key", "identity")


@dataclass
class Carried:
    extent: Extent = "nothing"
    vouched: defaultdict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    """The runs, items and outbox rows whose latest state is known, by table and key."""
    own_items_after: int | None = None
    """If the two went separate ways: the number above which items are the replaced state's."""


def carry_over(backup: sqlite3.Connection, replaced: sqlite3.Connection) -> Carried:
    """Both are copies that nothing else has open, and `backup` is in the current format."""
    # This reads on where a file is shorter than its header says.
    replaced.execute("PRAGMA writable_schema=ON")
    carrier = _Carrier(backup, replaced)
    with backup:
        # The inbox comes before the ledger, which is judged by it.
        for table in tables.metadata.tables.values():
            if table not in _OF_THE_MOMENT:
                carrier.carry(table)
        carrier.mend_the_ledger()
        carrier.reserve_numbers()
    return carrier.result


class _Carrier:
    def __init__(self, backup: sqlite3.Connection, replaced: sqlite3.Connection) -> None:
        self._backup, self._replaced = backup, replaced
        self._damaged: set[str] = set()
        self._ours, self._highest = _sequences(backup), defaultdict(int, _sequences(replaced))
        self._same: defaultdict[str, set[int]] = defaultdict(set)
        self._apart = any(self._highest[name] < ours for name, ours in self._ours.items() if name in self._highest)
        found = sum(self._compare(table) for table in tables.metadata.tables.values() if table not in _OF_THE_MOMENT)
        is_whole = not self._damaged and _is_sound(replaced)
        self._apart |= is_whole and any(name not in self._highest for name in self._ours)
        self.result = Carried("all" if is_whole and not self._apart else "some" if found else "nothing")
        if self._apart:
            self.result.own_items_after = self._ours.get("inbox", 0)

    def carry(self, table: Table) -> None:
        names, is_all = [column.name for column in table.c], self.result.extent == "all"
        quoted = ", ".join(f'"{name}"' for name in names)
        insert = f'INSERT OR REPLACE INTO "{table.name}" ({quoted}) VALUES ({", ".join("?" * len(names))})'
        for record in self._records(table):
            if not is_all and table is tables.cursors:
                # A later place may be past items that were lost, so reading goes on from the backup's, or starts over.
                record = _twin(self._backup, table, record) or record | dict.fromkeys(("cursor", "good_at", "reached"))
            elif not is_all:
                record = self._renumbered(table, record)
                if table is tables.ledger and not self._is_accounted_for(record):
                    continue
                if self._apart and (ours := _twin(self._backup, table, record)):
                    record = _merged(table, ours, record)
            elif table in (tables.runs, tables.inbox, tables.outbox):
                self.result.vouched[table.name].add(record[next(iter(table.primary_key)).name])
            self._backup.execute(insert, [record[name] for name in names])

    def mend_the_ledger(self) -> None:
        """An item whose entry is lost would be read again, beside itself."""
        if "ledger" in self._damaged:
            self._backup.execute(
                "INSERT INTO ledger (agent, identity, version) SELECT agent, identity, version FROM inbox "
                "WHERE reminder IS NULL ORDER BY pk ON CONFLICT DO UPDATE SET version = excluded.version"
            )

    def reserve_numbers(self) -> None:
        """No number that was given out, or that a row refers to, is given out again."""
        now = _sequences(self._backup)
        for name, highest in self._highest.items():
            if highest > now.get(name, 0):
                self._backup.execute("DELETE FROM sqlite_sequence WHERE name = ?", [name])
                self._backup.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [name, highest])

    def _compare(self, table: Table) -> int:
        """Finds the damage, and the numbers that mean the same row in both. Returns how many rows can be read."""
        found = 0
        times = (column.name for column in table.c if isinstance(column.type, tables.Moment) and not column.nullable)
        marks = [name for name in _NAMES_OF_A_ROW if name in table.c] or list(times)[:1]
        marks += [name for name in ("agent", "kind") if name in table.c]
        for record in self._records(table):
            found += 1
            if "pk" in record and (ours := _twin(self._backup, table, record)):
                if all(ours[name] == record[name] for name in marks):
                    self._same[table.name].add(record["pk"])
                else:
                    self._apart |= table in (tables.runs, tables.inbox, tables.events)
        return found

    def _records(self, table: Table) -> Iterator[Record]:
        """Past damage it reads backwards from the end, since the latest rows matter most."""
        columns, last = ", ".join(f"[{column.name}]" for column in table.c), 0
        names = [column.name for column in table.c]
        for order in ("ASC", "DESC"):
            try:
                query = f'SELECT rowid, {columns} FROM "{table.name}" NOT INDEXED ORDER BY rowid {order}'
                for number, *values in self._replaced.execute(query):
                    if order == "ASC":
                        last = number
                    elif number <= last:
                        break
                    if _is_valid(table, record := dict(zip(names, values, strict=True))):
                        yield record
                    else:
                        self._damaged.add(table.name)
                return
            except sqlite3.Error:
                self._damaged.add(table.name)

    def _renumbered(self, table: Table, record: Record) -> Record:
        new = {name: self._number_in(name, value) for name, value in record.items()}
        if "pk" in record:
            new["pk"] = self._number(table.name, record["pk"])
        for column in table.c:
            is_ours = column.name == "about" or column.name in _NUMBERS_OF  # Other documents hold outside data.
            if is_ours and isinstance(column.type, tables.Document) and record[column.name]:
                new[column.name] = json.dumps(self._number_in(column.name, json.loads(record[column.name])))
        return new

    def _number_in(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._number_in(name, each) for each in value]
        if isinstance(value, dict):
            return {key: each if key == "counts" else self._number_in(key, each) for key, each in value.items()}
        table = _NUMBERS_OF.get("item" if name.endswith("_item") else name)
        return self._number(table, value) if table and type(value) is int else value

    def _number(self, table: str, number: int) -> int:
        """Where the two went separate ways, the replaced state's own rows come after the backup's."""
        if self._apart and number not in self._same[table]:
            number += self._ours.get(table, 0)
        self._highest[table] = max(self._highest[table], number)
        return number

    def _is_accounted_for(self, entry: Record) -> bool:
        """A version in the ledger is never read again, so one whose item is lost may stay only if it was reported."""
        if "inbox" not in self._damaged or json.loads(entry["reported"] or "{}").get("version") == entry["version"]:
            return True
        query = "SELECT 1 FROM inbox WHERE identity = :identity AND agent = :agent AND version = :version"
        return self._backup.execute(query, entry).fetchone() is not None


def _merged(table: Table, ours: Record, theirs: Record) -> Record:
    """Neither is known to be the later, so the one that has got further counts."""
    if table is tables.outbox:
        return max(ours, theirs, key=lambda row: (row["state"] == "confirmed", row["state"] not in OPEN))
    if table is tables.inbox:
        return max(ours, theirs, key=lambda row: (row["state"] not in UNSETTLED, row["settled_at"] is not None))
    if table in (tables.runs, tables.journal):
        return ours
    return {name: value or ours[name] for name, value in theirs.items()}


def _twin(backup: sqlite3.Connection, table: Table, record: Record) -> Record | None:
    same_key = " AND ".join(f'"{column.name}" = :{column.name}' for column in table.primary_key)
    found = backup.execute(f'SELECT * FROM "{table.name}" WHERE {same_key}', record)
    row = found.fetchone()
    return dict(zip((each[0] for each in found.description), row, strict=True)) if row else None


def _is_valid(table: Table, record: Record) -> bool:
    try:
        for name, convert in direct.conversions(table):
            if record[name] is not None:
                convert(record[name])
    except (ValueError, TypeError):
        return False
    return all(column.nullable or record[column.name] is not None for column in table.c)


def _is_sound(connection: sqlite3.Connection) -> bool:
    with contextlib.suppress(sqlite3.Error):
        return bool(connection.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")
    return False


def _sequences(connection: sqlite3.Connection) -> dict[str, int]:
    with contextlib.suppress(sqlite3.Error):
        return dict(connection.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"))
    return {}
