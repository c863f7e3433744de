import enum
import itertools
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr

from allswell.tools.function import tool
from allswell.tools.results import BadResult, serialize


def written(**options):
    return tool(lambda: None, name="orders", **options)


AUTO, TABLE = written(), written(format="table")


@dataclass
class Line:
    price: Decimal


class Account(BaseModel):
    password: SecretStr


class Point(NamedTuple):
    x: int


class State(enum.StrEnum):
    SENT = "sent"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('as "it"\nis', 'as "it"\nis'),
        (None, "null"),
        ([], "[]"),
        ({"město": (1, True, 1.5)}, '{"město":[1,true,1.5]}'),
        ({date(2027, 1, 4): Line(Decimal("9.90")), 2: Point(1)}, '{"2027-01-04":{"price":"9.90"},"2":{"x":1}}'),
        (Account(password="hunter22"), '{"password":"**********"}'),
        ([{"b", "c", "a"}, State.SENT, b"text", float("nan")], '[["a","b","c"],"sent","text","nan"]'),
        ([{"a": 1}, {"a": 2}], '[{"a":1},{"a":2}]'),
    ],
)
def test_a_result_is_text_or_compact_json(value, text):
    assert serialize(AUTO, value) == text


def test_database_rows_keep_their_column_names():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        assert serialize(AUTO, database.execute("select 1 as n")) == '[{"n":1}]'


def test_uniform_records_are_a_table_that_says_what_it_is():
    records = [{"number": n, "state": "sent"} for n in range(20)]
    assert serialize(AUTO, records).splitlines()[:3] == [
        "Table, 20 rows after the column names. Cells are JSON values.",
        '"number","state"',
        '0,"sent"',
    ]
    assert json.loads(serialize(written(format="json"), records)) == records
    assert json.loads(serialize(TABLE, [*records, {"number": 1}])) == [*records, {"number": 1}]


cells = st.none() | st.booleans() | st.integers() | st.text() | st.lists(st.text(), max_size=2)


@given(st.lists(st.fixed_dictionaries({"a,b": cells, 'c"\n': cells}), min_size=1, max_size=4))
def test_a_table_reads_back_exactly(records):
    columns, *rows = (json.loads(f"[{line}]") for line in serialize(TABLE, records).split("\n")[1:])
    assert [dict(zip(columns, row, strict=True)) for row in rows] == records


def test_a_tool_can_write_its_own_result():
    assert serialize(written(serialize=" ".join), ["a", "b"]) == "a b"
    with pytest.raises(BadResult, match="TypeError"):
        serialize(written(serialize=" ".join), [1])
    with pytest.raises(BadResult, match="returned int, not text"):
        serialize(written(serialize=len), [1])


def circular():
    value = {}
    value["self"] = [value]
    return value


def doubling():
    value = ["x" * 1000]
    for _ in range(60):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: {"lock": object()}, "of type object"),
        (lambda: b"\xff\xd8", "of type bytes"),
        (circular, "contains itself"),
        (lambda: "x" * 50_000_000, "over 10 MB"),
        (lambda: "ž" * 6_000_000, "over 10 MB"),
        (lambda: range(10**12), "over 10 MB"),
        (lambda: itertools.repeat("x" * 1000), "over 10 MB"),
        (doubling, "over 10 MB"),
    ],
)
def test_a_result_that_cannot_be_shown_says_why(make, said):
    with pytest.raises(BadResult, match=said):
        serialize(AUTO, make())
