"""Copies of a whole state: a backup of a live SQLite file, and the move to PostgreSQL."""

import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path

from sqlalchemy import func, literal, select

from allswell.errors import StoreError, UsageError, describe
from allswell.store import schema, tables
from allswell.store.database import Database
from allswell.store.processes.locks import Process

_AT_ONCE = 1000
_OF_THE_MOMENT = (tables.processes, tables.locks, tables.facts)


def back_up(database: Database, target: Path) -> None:
    """One moment of the state, while runs go on. The file appears whole or not at all, and replaces nothing."""
    if database.path is None:
        raise UsageError("this home's state is in PostgreSQL; back it up with pg_dump")
    try:
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as draft:
            live, copy = sqlite3.connect(database.path, timeout=30), sqlite3.connect(draft.name)
            with contextlib.closing(live), contextlib.closing(copy):
                live.backup(copy)
                verdict = copy.execute("PRAGMA quick_check").fetchone()[0]
            if verdict != "ok":
                raise StoreError(f"{database.name} is damaged ({verdict}), so no backup was written")
            os.fsync(draft.fileno())
            os.link(draft.name, target)
    except FileExistsError:
        raise UsageError(f"{target} exists; name a new file") from None
    except (OSError, sqlite3.Error) as error:
        why = error.strerror if isinstance(error, OSError) else describe(error)
        raise StoreError(f"cannot write the backup {target}: {why}") from None


def backups_beside(state: Path) -> Path:
    """Where runners keep their daily backups."""
    return state.with_name("backups" if state.name == "state.db" else f"{state.name}-backups")


def daily_backups(state: Path) -> list[Path]:
    """Oldest first."""
    return sorted(backups_beside(state).glob("state-????-??-??.db"))


def move(source: Database, target: Database) -> dict[str, int]:
    """All or nothing. Returns the rows copied, by table."""
    copied = {}
    with source.write() as old:
        if alive := [row for row, liveness in Process(source, "move").all(old) if liveness != "dead"]:
            raise UsageError(f"the {alive[0].role} process {alive[0].pid} is using {source.name}; stop it first")
        with target.write() as new:
            new.take_turn("schema")
            for table in [table for table in tables.metadata.sorted_tables if table not in _OF_THE_MOMENT]:
                if new.execute(select(literal(1)).select_from(table).limit(1)).first():
                    raise UsageError(
                        f"{target.name} already holds state, and two cannot be merged; use an empty database"
                    )
                copied[table.name] = 0
                for rows in old.execute(table.select()).mappings().partitions(_AT_ONCE):
                    new.connection.execute(table.insert(), [dict(row) for row in rows])
                    copied[table.name] += len(rows)
            # SQLite knows the highest number that it ever gave, also of rows that retention has removed.
            for name, highest in old.connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
                new.execute(select(func.setval(func.pg_get_serial_sequence(name, "pk"), highest)))
        schema.mark_moved(old.connection)
    return copied
