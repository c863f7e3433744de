"""A transaction, with the few verbs that every table needs. None is ever held across an `await`."""

import dataclasses
import functools
import importlib
import sqlite3
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Connection,
    CursorResult,
    Executable,
    Table,
    and_,
    bindparam,
    func,
    select,
)

from allswell.errors import IllegalMove
from allswell.store import direct
from allswell.store.tables import TABLE_OF

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Row = TypeVar("Row", bound="DataclassInstance")


class Transaction:
    def __init__(self, connection: Connection, driver: sqlite3.Connection | None = None) -> None:
        """`driver` is SQLite's own connection under `connection`."""
        self.connection = connection
        self._driver = driver
        self.after_commit: list[Callable[[], None]] = []

    @property
    def is_postgres(self) -> bool:
        return self.connection.dialect.name == "postgresql"

    def execute(self, statement: Executable, /, **values: Any) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def quick(self, statement: Executable, /, **values: Any) -> Sequence[Any] | None:
        """The first row, of numbers and text only, of a statement that is built once and run often."""
        if self._driver:
            return next(iter(direct.run(self._driver, cast(ClauseElement, statement), values).fetchall()), None)
        result = self.execute(statement, **values)
        return result.first() if result.returns_rows else None

    def quick_rows(self, statement: Executable, /, **values: Any) -> Sequence[Sequence[Any]]:
        """The rows of a query that is built once and run often."""
        return direct.rows(self._driver, statement, values) if self._driver else self.execute(statement, **values).all()

    def all(self, kind: type[Row], statement: Executable, /, **values: Any) -> list[Row]:
        result = self.execute(statement, **values)
        names = tuple(result.keys())
        return [kind(**dict(zip(names, row, strict=True))) for row in result]

    def quick_all(self, kind: type[Row], statement: Executable, /, **values: Any) -> list[Row]:
        """`all`, for a query that is built once and run often."""
        if self._driver:
            return [kind(**record) for record in direct.records(self._driver, statement, values)]
        return self.all(kind, statement, **values)

    def first(self, kind: type[Row], statement: Executable, /, **values: Any) -> Row | None:
        return next(iter(self.all(kind, statement, **values)), None)

    def get(self, kind: type[Row], *key: object, lock: bool = False) -> Row | None:
        """By primary key. With `lock`, others who want the row wait for this transaction."""
        table = TABLE_OF[kind]
        return next(iter(self.quick_all(kind, _select(table, lock), **_key(table, key))), None)

    def one(self, kind: type[Row], *key: object, lock: bool = False) -> Row:
        row = self.get(kind, *key, lock=lock)
        if row is None:
            raise LookupError(f"no {TABLE_OF[kind].name} row {key}")
        return row

    def add(self, row: Row) -> Row:
        """The row as stored, with its `pk` if it has one."""
        table = TABLE_OF[type(row)]
        if not hasattr(row, "pk"):
            self.quick(_insert(table), **_values(row))
            return row
        return dataclasses.replace(row, pk=cast(Any, self.quick(_insert_for_pk(table), **_values(row)))[0])

    def add_all(self, rows: Sequence[Row]) -> None:
        if rows:
            self.connection.execute(_insert(TABLE_OF[type(rows[0])]), [_values(row) for row in rows])

    def add_if_new(self, row: Row) -> bool:
        """False if a unique key already has such a row."""
        statement = _insert_if_new(TABLE_OF[type(row)], self.connection.dialect.name)
        return self.quick(statement, **_values(row)) is not None

    def change(self, row: Row, /, **values: Any) -> Row:
        table = TABLE_OF[type(row)]
        self.quick(_update(table), **_key_of(table, row), **without_state(values))
        return dataclasses.replace(row, **values)

    def remove(self, row: Row) -> None:
        table = TABLE_OF[type(row)]
        self.execute(table.delete().where(_by_key(table)), **_key_of(table, row))

    def take_turn(self, name: str) -> None:
        """Wait for other transactions that took this turn. SQLite's writers already go one at a time."""
        if self.is_postgres:
            self.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"allswell {name}"))))


def without_state(values: dict[str, Any]) -> dict[str, Any]:
    if "state" in values:
        raise IllegalMove("a state changes only in inbox/states.py and outbox/states.py")
    return values


def _values(row: object) -> dict[str, Any]:
    return {name: value for name, value in vars(row).items() if name != "pk"}


def _key(table: Table, key: Sequence[object]) -> dict[str, object]:
    return {f"key_{column.name}": value for column, value in zip(table.primary_key, key, strict=True)}


def _key_of(table: Table, row: object) -> dict[str, object]:
    return _key(table, [getattr(row, column.name) for column in table.primary_key])


def _by_key(table: Table) -> ColumnElement[bool]:
    return and_(*(column == bindparam(f"key_{column.name}") for column in table.primary_key))


# Building a statement costs more than running it, so those on the hot paths are built once.
@functools.cache
def _select(table: Table, lock: bool) -> Executable:
    statement = table.select().where(_by_key(table))
    return statement.with_for_update() if lock else statement


@functools.cache
def _insert(table: Table) -> Executable:
    return table.insert()


@functools.cache
def _insert_for_pk(table: Table) -> Executable:
    return table.insert().returning(table.c.pk)


@functools.cache
def _insert_if_new(table: Table, dialect: str) -> Executable:
    insert = importlib.import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    return cast(Executable, insert.on_conflict_do_nothing().returning(*table.primary_key))


@functools.cache
def _update(table: Table) -> Executable:
    return table.update().where(_by_key(table))
