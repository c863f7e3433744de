import json
import sys

import pytest

from allswell.errors import Unreadable, UsageError
from allswell.protocols.tool import ToolContext
from allswell.tools.python import PythonEntry, load_object
from support.contexts import context_for

pytestmark = pytest.mark.anyio

REFUND = '''\
from __future__ import annotations
from dataclasses import dataclass
from allswell.tools.function import tool

@dataclass
class Money:
    cents: int

@tool(effect="idempotent", timeout="5s", serialize=repr)
def refund(amount: Money):
    """Pay it back."""
    return amount.cents
'''


def write(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    return home


async def test_a_function_in_the_home_becomes_a_tool(tmp_path, clock):
    write(tmp_path, {"tools.py": REFUND})
    async with context_for(tmp_path, clock) as context:
        [refund] = await PythonEntry(python="tools.py:refund").open(context)
        assert await refund.call({"amount": {"cents": 5}}, ToolContext(agent="a", run_id="r")) == 5
        with pytest.raises(Unreadable, match="has no refnd; it defines Money, refund"):
            await PythonEntry(python="tools.py:refnd").open(context)
    assert [path.name for path in tmp_path.iterdir()] == ["tools.py"]


def test_options_in_the_file_override_the_decorator_for_that_agent_only(tmp_path):
    write(tmp_path, {"tools.py": REFUND})
    changed = PythonEntry(python="tools.py:refund", effect="write", approval="auto", format="json").load(tmp_path)
    assert (changed.options.effect, changed.options.approval.level, changed.serialize) == ("write", "auto", None)
    assert changed.options.timeout.seconds == 5
    same = PythonEntry(python="tools.py:refund").load(tmp_path)
    assert (same.options.effect, same.options.approval, same.serialize) == ("idempotent", None, repr)


@pytest.mark.parametrize("edited", ["tools.py", "helpers.py"])
def test_a_module_is_kept_until_one_of_its_files_changes(tmp_path, edited):
    write(tmp_path, {"tools.py": "import helpers\nvalue = [1, helpers.value]", "helpers.py": "value = 1"})
    first = load_object(tmp_path, "tools.py:value")
    assert load_object(tmp_path, "tools.py:value") is first
    write(tmp_path, {edited: (tmp_path / edited).read_text().replace("1", "2")})
    assert sorted(load_object(tmp_path, "tools.py:value")) == [1, 2]


def test_two_homes_with_the_same_file_names_do_not_clash(tmp_path):
    files = {
        "tools.py": "def who():\n    import lib.names\n    return lib.names.name",
        "lib/names.py": "from own import *",
    }
    homes = [write(tmp_path / name, files | {"own.py": f"name = {name!r}"}) for name in ("north", "south")]
    functions = [load_object(home, "tools.py:who") for home in homes]
    assert [who() for who in functions] == ["north", "south"]
    assert "own" not in sys.modules


def test_modules_are_found_in_the_home_or_among_the_installed(tmp_path):
    write(tmp_path, {"shop/__init__.py": "", "shop/a.py": "from .b import n", "shop/b.py": "n = 7", "json/x.txt": ""})
    assert load_object(tmp_path, "shop.a:n") == load_object(tmp_path, "shop/b.py:n") == 7
    assert load_object(tmp_path, "json:JSONDecoder.decode") is json.JSONDecoder.decode


def test_a_file_saved_on_windows_loads(tmp_path):
    (tmp_path / "my-tools.py").write_bytes("city = 'Plzeň'\r\n".encode("utf-8-sig"))
    assert load_object(tmp_path, "my-tools.py:city") == "Plzeň"


@pytest.mark.parametrize(
    ("reference", "source", "said"),
    [
        ("tools.py", "", "as in tools.py:refund"),
        ("tool.py:f", "", "tool.py: there is no such file"),
        ("absent_package.tools:f", "", "No module named 'absent_package'"),
        ("tools.py:f", "\ndef f(:", "tools.py, line 2: SyntaxError"),
        ("tools.py:f", "import json\njson.loads('')", "tools.py, line 2: JSONDecodeError"),
        ("tools.py:f", "import broken", "broken.py, line 3: ZeroDivisionError"),
        ("tools.py:f", "raise SystemExit(1)", "tools.py, line 1: SystemExit"),
        ("tools.py:f", REFUND.replace("amount: Money", "amount"), "line 9: refund cannot be a tool: amount needs a"),
        ("tools.py:f", "f = 3", "name a function"),
    ],
)
def test_a_mistake_is_named_by_file_and_line(tmp_path, reference, source, said):
    write(tmp_path, {"tools.py": source, "broken.py": "\n\n1 / 0"})
    with pytest.raises(UsageError, match=said):
        PythonEntry(python=reference).load(tmp_path)


def test_a_mended_file_loads(tmp_path):
    write(tmp_path, {"tools.py": "from later import value"})
    with pytest.raises(UsageError, match="No module named 'later'"):
        load_object(tmp_path, "tools.py:value")
    write(tmp_path, {"later.py": "value = 1"})
    assert load_object(tmp_path, "tools.py:value") == 1
