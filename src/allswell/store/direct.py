"""The few statements of each turn, compiled once and run straight on SQLite's driver.

A commit to SQLite is so quick that SQLAlchemy's bookkeeping around it would cost more than the work itself.
"""

import functools
import sqlite3
from collections.abc import Callable, Mapping
from typing import Any

from sqlalchemy import ClauseElement
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql.compiler import SQLCompiler

_DIALECT = sqlite.dialect()
_Parameter = tuple[str, Any, Callable[[Any], Any]]


def run(driver: sqlite3.Connection, statement: ClauseElement, values: Mapping[str, Any]) -> sqlite3.Cursor:
    """Values are converted by their column's type. Results are not, so select only numbers and text."""
    sql, parameters = _compile(statement, tuple(values))
    return driver.execute(sql, [convert(values.get(name, fixed)) for name, fixed, convert in parameters])


@functools.lru_cache(maxsize=256)
def _compile(statement: ClauseElement, names: tuple[str, ...]) -> tuple[str, list[_Parameter]]:
    compiled = statement.compile(dialect=_DIALECT, column_keys=list(names))
    assert isinstance(compiled, SQLCompiler)
    binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
    return compiled.string, [
        (name, bind.value, bind.type.dialect_impl(_DIALECT).bind_processor(_DIALECT) or _same) for name, bind in binds
    ]


def _same(value: Any) -> Any:
    return value
