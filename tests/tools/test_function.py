from __future__ import annotations

import enum
import functools
import sqlite3
import sys
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from allswell.errors import UsageError
from allswell.protocols.tool import BadArguments, ToolContext
from allswell.tools.function import as_tool, schema_of, tool

if TYPE_CHECKING:
    from decimal import Decimal

pytestmark = pytest.mark.anyio

ASKING = ToolContext(agent="support", run_id="r1", key="key-1")


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    title: str
    city: str


@dataclass
class Box:
    kilos: float


class Part(BaseModel):
    name: str
    parts: list[Part] = []


@tool(effect="read")
def order_status(number: str, lines: int = 5) -> dict[str, str]:
    """Where an order is now.

    Args:
        number: As printed
            on the receipt.

    Returns:
        Its state.
    """
    return {number: f"{lines} lines"}


@tool
async def ship(to: Address, box: Box, on: date, speed: Speed = Speed.SLOW):
    return to, box, on, speed


def test_the_schema_comes_from_hints_and_docstring():
    assert order_status.name == "order_status"
    assert order_status.description == "Where an order is now.\nReturns: Its state."
    assert order_status.parameters == {
        "type": "object",
        "properties": {
            "number": {"type": "string", "description": "As printed on the receipt."},
            "lines": {"type": "integer", "default": 5},
        },
        "required": ["number"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "docstring",
    ["Find it.\n\n:param number: Its number.", "Find it.\n\nParameters\n----------\nnumber : str\n    Its number."],
)
def test_sphinx_and_numpy_docstrings_describe_arguments_too(docstring):
    def find(number: str): ...

    find.__doc__ = docstring
    assert tool(find).description == "Find it."
    assert tool(find).parameters["properties"]["number"]["description"] == "Its number."


def test_a_tool_is_still_the_plain_function():
    assert order_status("4471", lines=2) == {"4471": "2 lines"}
    assert order_status.__doc__.startswith("Where an order")
    assert as_tool(order_status) is order_status


def test_an_undeclared_effect_is_a_write():
    assert ship.options.effect == as_tool(order_status.function).options.effect == "write"


def test_options_are_taken_as_keywords():
    made = tool(name="where", approval="auto", timeout=2.5, unattended=False, serialize=str)(order_status.function)
    assert (made.name, made.options.approval.level, made.serialize) == ("where", "auto", str)
    assert (made.options.timeout, made.options.unattended) == (timedelta(seconds=2.5), False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "number is required"),
        ({"number": 4471}, "number: should be a valid string (got 4471)"),
        ({"number": "1", "lines": "5"}, 'lines: should be a valid integer (got "5")'),
        ({"number": "1", "lines": True}, "lines: should be a valid integer (got true)"),
        ({"number": "1", "id": 2}, "id is unknown, so leave it out. It takes number, lines"),
    ],
)
def test_wrong_arguments_are_corrected_and_never_coerced(arguments, said):
    with pytest.raises(BadArguments) as raised:
        order_status.validate(arguments)
    assert str(raised.value) == said


def test_a_correction_stays_short_however_much_is_wrong():
    with pytest.raises(BadArguments, match="and 493 more") as raised:
        order_status.validate({"number": ["x" * 9000], **{f"{n}{'k' * 500}": 1 for n in range(500)}})
    assert len(str(raised.value)) < 1200


async def test_models_dataclasses_dates_and_enums_arrive_as_objects():
    arguments = {"to": {"title": "Dr", "city": "Brno"}, "box": {"kilos": 2}, "on": "2027-01-04", "speed": "fast"}
    assert ship.validate(arguments) == arguments
    assert await ship.call(arguments, ASKING) == (
        Address(title="Dr", city="Brno"),
        Box(2),
        date(2027, 1, 4),
        Speed.FAST,
    )
    assert ship.parameters["properties"]["to"]["properties"] == {
        "title": {"type": "string"},
        "city": {"type": "string"},
    }
    with pytest.raises(BadArguments, match=r"to\.zip is unknown"):
        ship.validate(arguments | {"to": {"title": "Dr", "city": "Brno", "zip": "602"}})


def test_a_recursive_type_keeps_a_schema_that_works():
    schema = schema_of(Part)
    assert schema["type"] == "object"
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({"name": "a", "parts": [{"name": "b", "parts": [{"name": "c"}]}]})
    assert not validator.is_valid({"name": "a", "parts": [{"name": "b", "parts": [{"name": 3}]}]})


async def test_constraints_and_awkward_names_work():
    @tool
    def query(json: Annotated[float, Field(gt=0, description="How much.")], _id: Literal["a"] = Field("a")) -> Decimal:
        return json, _id

    assert query.parameters["properties"]["json"] == {
        "type": "number",
        "exclusiveMinimum": 0,
        "description": "How much.",
    }
    assert await query.call({"json": 1}, ASKING) == (1, "a")
    for wrong in (0, float("inf")):
        with pytest.raises(BadArguments):
            query.validate({"json": wrong})


async def test_the_context_is_hidden_and_cannot_be_supplied():
    @tool
    def whoami(context: ToolContext, also: ToolContext | None = None):
        return context, also

    assert whoami.parameters["properties"] == {}
    assert await whoami.call({}, ASKING) == (ASKING, ASKING)
    with pytest.raises(BadArguments, match="It takes no arguments"):
        await whoami.call({"context": {"agent": "admin", "run_id": "r"}}, ASKING)


async def test_a_sync_tool_does_not_run_on_the_event_loop():
    @tool
    def where():
        return threading.current_thread()

    assert await where.call({}, ASKING) is not threading.current_thread()


async def test_a_tool_that_exits_does_not_end_the_process():
    async def leave():
        sys.exit(3)

    with pytest.raises(RuntimeError, match="SystemExit"):
        await tool(leave).call({}, ASKING)


async def test_methods_are_bound_to_their_instance():
    @dataclass
    class Shop:
        name: str

        @tool(effect="read")
        def greet(self, who: str):
            return f"{self.name} greets {who}"

        async def __call__(self, speed: Speed):
            return speed

    north, south = Shop("north").greet, Shop("south").greet
    assert await as_tool(north).call({"who": "Dana"}, ASKING) == "north greets Dana"
    assert south("Ola") == "south greets Ola"
    assert await as_tool(Shop("x").__call__).call({"speed": "fast"}, ASKING) is Speed.FAST
    assert await as_tool(Shop("x")).call({"speed": "fast"}, ASKING) is Speed.FAST
    with pytest.raises(UsageError, match="take it from an instance"):
        as_tool(Shop.greet)


@pytest.mark.parametrize("decorate", [lambda function: function, tool(effect="read")])
async def test_what_a_partial_binds_is_neither_shown_nor_overridden(decorate):
    def look_up(tenant: str, number: str, token: str):
        """Look an order up."""
        return tenant, number, token

    inner = decorate(look_up)
    made = as_tool(functools.partial(inner, "acme", token="bound-token"))
    assert (made.name, made.description, list(made.parameters["properties"])) == (
        "look_up",
        look_up.__doc__,
        ["number"],
    )
    assert made.options == as_tool(inner).options
    assert await made.call({"number": "1"}, ASKING) == ("acme", "1", "bound-token")
    with pytest.raises(BadArguments, match="token is unknown"):
        made.validate({"number": "1", "token": "other"})


def untyped(number): ...
def variadic(*numbers: str): ...
def unimported(amount: Decimal): ...
def opaque(database: sqlite3.Connection): ...
def yielding():
    yield 1


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: tool(untyped), "number needs a type hint"),
        (lambda: tool(variadic), "make numbers an ordinary parameter"),
        (lambda: tool(unimported), "import it at the top"),
        (lambda: tool(opaque), "sqlite3.Connection.*functools.partial"),
        (lambda: tool(yielding), "return a list"),
        (lambda: tool(lambda: 1), r"tool\(name=...\)"),
        (lambda: tool("read"), "options by keyword"),
        (lambda: tool(effect="reads")(order_status.function), "'read', 'idempotent' or 'write'"),
        (lambda: tool(efect="read")(order_status.function), "efect is unknown"),
    ],
)
def test_an_unusable_function_is_refused_with_the_fix(make, fix):
    with pytest.raises(UsageError, match=fix):
        make()
