"""The statements of each turn and each heartbeat, compiled once and run straight on SQLite's driver.

A commit to SQLite is so quick that SQLAlchemy's bookkeeping around it would cost more than the work itself.
"""

import functools
import json
import sqlite3
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ClauseElement, Table
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import TypeEngine

from allswell.store.tables import Document, Moment

_DIALECT = sqlite.dialect()
_Convert = Callable[[Any], Any]
_Parameter = tuple[str, Any, _Convert | None, bool]


def run(driver: sqlite3.Connection, statement: ClauseElement, values: Mapping[str, Any]) -> sqlite3.Cursor:
    """Values are converted by their column's type. Results are not; for that there are `rows` and `records`."""
    sql, parameters = _compile(statement, tuple(values))
    bound: list[Any] = []
    for name, fixed, convert, is_list in parameters:
        value = values.get(name, fixed)
        if is_list:
            sql = sql.replace(f"__[POSTCOMPILE_{name}]", ",".join("?" * len(value)), 1)
            bound += map(convert, value) if convert else value
        else:
            bound.append(convert(value) if convert and value is not None else value)
    return driver.execute(sql, bound)


def rows(driver: sqlite3.Connection, statement: Any, values: Mapping[str, Any]) -> list[list[Any]]:
    """The rows of a query, converted as SQLAlchemy would."""
    found = list(map(list, run(driver, statement, values)))
    for place, convert in _columns(statement)[1] if found else ():
        for row in found:
            if row[place] is not None:
                row[place] = convert(row[place])
    return found


def records(driver: sqlite3.Connection, statement: Any, values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """`rows`, by column name."""
    names, _ = _columns(statement)
    return [dict(zip(names, row, strict=True)) for row in rows(driver, statement, values)]


@functools.cache
def conversions(table: Table) -> list[tuple[str, _Convert]]:
    """For each column whose stored value, unless it is `None`, is not yet its value."""
    return [(column.name, convert) for column in table.c if (convert := _reader(column.type))]


@functools.lru_cache(maxsize=256)
def _columns(statement: Any) -> tuple[list[str], list[tuple[int, _Convert]]]:
    columns = list(statement.exported_columns)
    readers = [(place, convert) for place, each in enumerate(columns) if (convert := _reader(each.type))]
    return [each.name for each in columns], readers


@functools.lru_cache(maxsize=512)
def _compile(statement: ClauseElement, names: tuple[str, ...]) -> tuple[str, list[_Parameter]]:
    compiled = statement.compile(dialect=_DIALECT, column_keys=list(names))
    assert isinstance(compiled, SQLCompiler)
    binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
    return compiled.string, [(name, bind.value, _writer(bind.type), bind.expanding) for name, bind in binds]


def _reader(kind: TypeEngine[Any]) -> _Convert | None:
    if isinstance(kind, Moment):
        return lambda text: datetime.fromisoformat(text + "+00:00")
    return json.loads if isinstance(kind, Document) else kind.dialect_impl(_DIALECT).result_processor(_DIALECT, None)


def _writer(kind: TypeEngine[Any]) -> _Convert | None:
    if isinstance(kind, Moment):
        return lambda time: time.astimezone(UTC).isoformat(" ", "microseconds")[:-6]
    return kind.dialect_impl(_DIALECT).bind_processor(_DIALECT)
