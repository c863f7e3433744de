import contextlib
import os
import sqlite3
import subprocess
import sys
import threading
from unittest import mock

import pytest

from allswell.runners import files
from allswell.runs import triggers
from allswell.store import incidents
from allswell.store.database import Database
from allswell.store.rows import FactRow
from support.always_on import agent_file, received
from support.commands import write_agent


def test_tick_runs_what_is_due_once_and_prints_one_json_value(cli, home, receiver, runtime, clock):
    agent_file(home, receiver, "notes", every="5m", deliver={"me": "stdout"})
    (home / "notes/a.txt").write_text("Buy milk")
    first = cli("tick", "--json")
    assert (first.code, [run["outcome"] for run in first.json]) == (0, ["done"])
    assert "Buy milk" in first.err
    assert cli("tick", "--json").json == []
    with runtime.database.read() as tx:
        assert tx.one(FactRow, "tick").value == {"at": clock.now().isoformat()}


def test_status_just_after_a_slot_is_due_does_not_use_it_up(cli, home, receiver, clock):
    agent_file(home, receiver, "notes", schedule="30 7 * * *", timezone="UTC")
    cli("tick")
    clock.advance(days=1, seconds=1)
    assert cli("status").code == 0
    assert [len(cli("tick", "--json").json) for _ in range(2)] == [1, 0]


def test_a_malformed_agent_is_named_and_the_good_ones_run(cli, home, receiver):
    agent_file(home, receiver, "a", every="5m")
    agent_file(home, receiver, "b", evry="5m")
    agent_file(home, receiver, "c", every="5m")
    ended = cli("tick", "--json")
    assert (ended.code, [run["agent"] for run in ended.json]) == (1, ["a", "c"])
    assert "b.md:" in ended.err and "every" in ended.err


def test_a_broken_file_is_told_once_to_its_last_good_alerts_and_so_is_its_mending(cli, home, receiver, clock):
    path = agent_file(home, receiver, "notes", schedule="0 7 * * *", timezone="UTC")
    good = path.read_text().replace("model:", "name: mine\nmodel:")
    path.write_text(good)
    cli("tick")
    path.write_text("---\nmodel: [\n---\n")
    assert [cli("tick").code for _ in range(3)] == [1, 1, 1]
    [alert] = received(receiver, "notes", "notice")
    assert "mine needs attention" in alert and "notes.md" in alert
    path.write_text(good)
    assert cli("tick").code == 0
    assert "back to normal" in received(receiver, "notes", "notice")[1]


def test_removing_a_broken_file_ends_its_incident(cli, home, receiver, runtime):
    agent_file(home, receiver, "notes", every="5m")
    (home / "TODO.md").write_text("Not an agent.")
    assert cli("tick").code == 1
    (home / "TODO.md").unlink()
    assert cli("tick").code == 0
    with runtime.database.read() as tx:
        assert incidents.still_open(tx) == []
    assert triggers.due(runtime) == set()


def test_a_file_whose_python_hangs_on_import_stops_no_other(cli, home, receiver, monkeypatch, model):
    monkeypatch.setattr(files, "PATIENCE_SECONDS", 1)
    agent_file(home, receiver, "notes", every="5m")
    monkeypatch.setattr(sys, "let_go", threading.Event(), raising=False)
    (home / "rules.py").write_text("import sys\nsys.let_go.wait(60)\ncheck = print\n")
    write_agent(home, "hung", model=model.settings(), check="rules.py:check")
    ended = cli("tick", "--json")
    sys.let_go.set()
    assert (ended.code, [run["agent"] for run in ended.json]) == (1, ["notes"])
    assert "hung.md:1: is still loading" in ended.err


@pytest.mark.slow
def test_trouble_and_then_an_unsent_notice_exit_1(cli, home, receiver, clock):
    agent_file(home, receiver, "notes", every="1h")
    (home / "notes").rmdir()
    receiver.fail("403", times=None)
    assert cli("tick").code == 1
    nothing_due = cli("tick", "--json")
    assert (nothing_due.code, nothing_due.json) == (1, []) and "a notice" in nothing_due.err
    receiver.heal()
    clock.advance(minutes=1)
    assert cli("tick").code == 0


@pytest.mark.slow
def test_an_error_of_our_own_in_one_agent_is_an_alert_and_stops_no_other(cli, home, receiver, monkeypatch):
    real = triggers.advance

    async def advance(runtime, agent):
        return await real(runtime, agent) if agent.name == "b" else 1 / 0

    monkeypatch.setattr(triggers, "advance", advance)
    for name in "ab":
        agent_file(home, receiver, name, every="5m")
    ended = cli("tick", "--json")
    assert (ended.code, [run["agent"] for run in ended.json]) == (1, ["b"])
    assert "ZeroDivisionError" in received(receiver, "a", "notice")[0]


def test_require_state_refuses_to_start_from_nothing_and_the_ping_hears_of_it(cli, home, receiver):
    agent_file(home, receiver, "notes", every="5m", ping=f"{receiver.url}/check-31fe")
    for _ in range(2):
        ended = cli("tick", "--require-state")
        assert ended.code == 1 and "no state yet" in ended.err
    assert sorted(request.path for request in receiver.requests) == ["/check-31fe/fail"] * 2 + ["/notes"]
    assert (cli("tick").code, cli("tick", "--require-state").code) == (0, 0)


@pytest.mark.parametrize(
    ("damage", "said"), [("emptied", "restore it"), ("halved", "restore it"), ("newer", "upgrade")]
)
def test_a_database_that_cannot_be_trusted_is_refused_and_left_alone(cli, home, receiver, monkeypatch, damage, said):
    monkeypatch.delenv("ALLSWELL_DB")
    agent_file(home, receiver, "notes", every="5m")
    cli("tick")
    path = home / ".allswell/state.db"
    if damage == "newer":
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("update alembic_version set version_num = '9999'")
    else:
        os.truncate(path, 0 if damage == "emptied" else path.stat().st_size // 2)
    before = path.read_bytes()
    ended = cli("tick")
    assert ended.code == 1 and said in ended.err
    assert path.read_bytes() == before


def test_a_folder_without_agents_is_not_a_quiet_day(cli, home):
    ended = cli("tick")
    assert ended.code == 2 and "no agent files" in ended.err
    assert not (home / ".allswell").exists()


@pytest.mark.slow
def test_an_idle_tick_loads_no_model_sdk_and_no_web_server(home, receiver, model):
    agent_file(home, receiver, "notes", every="5m", model=model.settings("openai"))
    heavy = {"openai", "anthropic", "genai_prices", "uvicorn", "starlette", "alembic", "httpx2", "mcp"}
    heavy |= {"allswell.modes.digest.edition", "allswell.loop.task", "allswell.connectors.webhook.events"}
    code = f"import sys, allswell.cli as c; print(c.invoke(['tick']), {heavy} & set(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("idle") and printed.endswith("0 set()\n")


@pytest.fixture
def lulled(cli, home, receiver, monkeypatch, clock):
    """A home on SQLite whose next run is an hour away. Gives whether a tick opens the database."""
    monkeypatch.delenv("ALLSWELL_DB")
    agent_file(home, receiver, "notes", every="1h")
    (home / ".#notes.md").symlink_to("an editor's lock")
    assert cli("tick").code == 0

    def looks():
        with mock.patch("allswell.store.database.Database", wraps=Database) as opened:
            assert cli("tick", "--json").json == []
        return opened.called

    assert not looks()
    return looks


@pytest.mark.slow
def test_ticks_in_a_lull_open_nothing_for_five_minutes_and_miss_no_slot(lulled, cli, clock):
    clock.advance(minutes=4)
    assert not lulled()
    clock.advance(minutes=1)
    assert lulled()
    clock.advance(minutes=-30)
    assert lulled(), "the clock was set back"
    clock.advance(minutes=25)
    found = []
    for _ in range(120):
        clock.advance(minutes=1)
        found.append(len(cli("tick", "--json").json))
    first = found.index(1)
    assert (sum(found), found[first + 60]) == (2, 1)


@pytest.mark.parametrize("change", ["file", ".env", "variable", "state", "note"])
def test_any_change_ends_a_lull(lulled, cli, home, monkeypatch, change):
    if change == "variable":
        monkeypatch.setenv("ANOTHER", "set")
    elif change == "state":
        assert cli("pause", "notes").code == 0
    else:
        name = {"file": "notes.md", "note": ".allswell/lull.json"}.get(change, change)
        with (home / name).open("a") as file:
            file.write("\n# More\n")
    assert lulled()
