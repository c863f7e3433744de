"""The file, the database, the disk or a process fails under a runner, and the owner hears of it."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from unittest import mock

import pytest

from allswell import Agent
from allswell.agent.home import Home
from allswell.errors import AllswellError, StoreError
from allswell.runners.embedded import Embedded
from allswell.runners.resident import Resident
from allswell.runners.roster import Roster
from allswell.runtime.scope import Runtime, agent_lock
from allswell.store.database import Database
from allswell.store.processes import proof
from allswell.store.rows import AgentRow, FactRow
from allswell.testing import Call
from support.always_on import SIGNING_SECRET, agent_file, finished, outage, received


def notices(receiver, name="notes"):
    return received(receiver, name, "notice")


@pytest.mark.parametrize("how", ["deleted", "renamed", "another name inside"])
def test_an_agent_that_loses_its_file_is_one_alert_until_it_is_retired(cli, home, receiver, clock, how):
    path = agent_file(home, receiver, "notes", every="1h")
    agent_file(home, receiver, "other", every="1h")
    cli("tick")
    if how == "another name inside":
        path.write_text(path.read_text().replace("model:", "name: mine\nmodel:"))
    else:
        path.rename(home / ("notes.md.bak" if how == "deleted" else "mine.md"))
    assert [cli("tick").code for _ in range(2)] == [1, 1]
    assert ["allswell retire notes" in text for text in notices(receiver)] == [True]
    assert cli("retire", "notes").code == 0
    clock.advance(days=2)
    assert (cli("tick").code, cli("status").code, len(notices(receiver))) == (0, 0, 1)


def test_the_last_file_of_a_home_is_missed_too_and_its_return_is_told(cli, home, receiver):
    path = agent_file(home, receiver, "notes", every="1h")
    cli("tick")
    path.rename(home / "away")
    assert cli("tick").code == 2
    (home / "away").rename(path)
    assert cli("tick").code == 0
    alert, note = notices(receiver)
    assert "the last was notes.md" in alert and "loads again" in note


def test_an_agent_that_was_retired_first_goes_quietly(cli, home, receiver):
    path = agent_file(home, receiver, "notes", every="1h")
    agent_file(home, receiver, "other", every="1h")
    cli("tick")
    cli("retire", "notes")
    path.unlink()
    assert (cli("tick").code, notices(receiver)) == (0, [])


def test_a_new_file_under_a_retired_name_is_mentioned_at_once(cli, home, receiver, clock):
    agent_file(home, receiver, "notes", every="1h")
    cli("tick")
    cli("retire", "notes")
    cli("tick")
    assert notices(receiver) == []
    for every in ("2h", "3h"):
        agent_file(home, receiver, "notes", every=every)
        clock.advance(minutes=1)
        cli("tick")
    assert ["allswell resume notes" in text for text in notices(receiver)] == [True]


@pytest.mark.parametrize("written", ["notes", "notes.md", "./notes.md", "{home}/notes.md"])
@pytest.mark.parametrize(("how", "told"), [("broken", "modle"), ("deleted", "the last was notes.md")])
def test_a_file_that_cron_runs_is_one_alert_when_it_no_longer_loads(cli, home, receiver, written, how, told):
    path, written = agent_file(home, receiver, "notes"), written.format(home=home)
    good = path.read_text()
    cli("run", written)
    path.write_text(good.replace("model:", "modle:")) if how == "broken" else path.unlink()
    assert (cli("run", written, "--dry-run").code, notices(receiver)) == (2, [])
    assert [cli("run", written).code for _ in range(2)] == [2, 2]
    path.write_text(good)
    assert cli("run", written).code == 0
    alert, note = notices(receiver)
    assert told in alert and "loads again" in note


@pytest.mark.parametrize("command", [["tick"], ["serve", "--port", "0"], ["run", "notes"]])
@pytest.mark.parametrize("line", ["NEW_KEY", "OTHER='unclosed"])
def test_a_bad_line_in_the_env_file_is_one_alert(cli, home, receiver, monkeypatch, command, line):
    monkeypatch.delenv("ALLSWELL_DB")  # The bad line might be the one that sets it.
    agent_file(home, receiver, "notes", every="1h")
    cli("tick")
    good = (home / ".env").read_text()
    (home / ".env").write_text(f"{good}{line}\n")
    assert [cli(*command).code for _ in range(2)] == [2, 2]
    (home / ".env").write_text(good)
    assert cli("tick").code == 0
    alert, note = notices(receiver)
    assert ".env:2: is not NAME=value" in alert and "loads again" in note and SIGNING_SECRET not in alert


def test_a_run_from_another_folder_does_not_miss_the_file_of_a_sound_agent(cli, home, receiver, tmp_path_factory):
    agent_file(home, receiver, "notes")
    cli("run", "notes")
    shutil.copy(home / ".env", elsewhere := tmp_path_factory.mktemp("elsewhere"))
    assert (cli("run", "notes", "--home", elsewhere).code, notices(receiver)) == (2, [])


@pytest.mark.parametrize("first", [[], ["pause", "resume"]])
def test_a_state_that_is_gone_is_told_and_its_task_does_not_act_again(
    cli, home, receiver, clock, model, monkeypatch, first
):
    monkeypatch.setenv("ALLSWELL_DB", f"sqlite:///{home}/state.db")
    (home / "tools.py").write_text("def pay() -> str:\n    'Pay.'\n    return 'paid'\n")
    keys = {"instructions": "Pay.", "schedule": "0 7 * * *", "tools": [{"python": "tools.py:pay", "approval": "auto"}]}
    agent_file(home, receiver, "rent", model=model.settings(), sources={}, timezone="UTC", **keys)
    model.default = lambda seen: "Paid." if seen.results else Call("pay")
    cli("tick")
    (home / "state.db").unlink()
    assert [cli(command, "rent").code for command in first] == [0] * len(first)
    for minutes, payments in ((10, 1), (10, 1), (24 * 60, 2)):
        clock.advance(minutes=minutes)
        cli("tick")
        assert len(received(receiver, "rent", "answer")) == payments
    assert [f"allswell restore {home}/backups/state-" in text for text in notices(receiver, "rent")] == [True]


def test_the_file_of_an_agent_whose_pause_is_to_end_is_missed(cli, home, receiver):
    path = agent_file(home, receiver, "notes", every="1h")
    agent_file(home, receiver, "other", every="1h")
    cli("tick")
    assert cli("pause", "notes", "--until", "2027-02-01").code == 0
    path.unlink()
    assert (cli("tick").code, len(notices(receiver))) == (1, 1)


@pytest.mark.parametrize("cause", ["a shared file", "a variable", "all files go"])
def test_one_cause_that_stops_many_agents_is_one_alert_for_each_recipient(cli, home, receiver, cause):
    alerts = {"type": "webhook", "url": f"{receiver.url}/owner", "secret": "$SIGNING_SECRET"}
    model = {"name": "openai:gpt-6-luna", "api_key": "$KEY"}
    paths = [agent_file(home, receiver, f"n{n:02}", every="1h", alerts=alerts, model=model) for n in range(12)]
    paths.append(agent_file(home, receiver, "notes", every="1h", model=model))
    agent_file(home, receiver, "sound", every="1h")
    without_key = (home / ".env").read_text()
    (home / ".env").write_text(f"{without_key}KEY=never-used\n")
    assert cli("tick").code == 0
    if cause == "a shared file":
        (home / "allswell.yaml").write_text("timezone: [oops\n")
    elif cause == "a variable":
        (home / ".env").write_text(without_key)
    for path in paths if cause == "all files go" else ():
        path.unlink()
    assert [cli("tick").code for _ in range(2)] == [1, 1]
    [alert] = notices(receiver, "owner")
    assert "The same goes for n01, n02" in alert and "n10 and 1 more" in alert
    assert ["The same goes" in text for text in notices(receiver)] == [False]


def test_a_key_that_is_written_out_in_the_url_of_alerts_is_not_stored(cli, home, receiver, runtime):
    alerts = {"type": "webhook", "url": f"{receiver.url}/owner?token=k7Qw2-written-out", "secret": "$SIGNING_SECRET"}
    agent_file(home, receiver, "notes", every="1h", alerts=alerts)
    assert cli("tick").code == 0
    with runtime.database.read() as tx:
        assert "k7Qw2" not in str(tx.one(AgentRow, "notes"))


def test_an_agent_that_the_same_cause_stops_later_is_news(cli, home, receiver):
    alerts = {"type": "webhook", "url": f"{receiver.url}/owner", "secret": "$SIGNING_SECRET"}
    first, second, _ = (agent_file(home, receiver, name, every="1h", alerts=alerts) for name in "abc")
    cli("tick")
    for path in (first, second):
        path.unlink()
        cli("tick")
    assert ["The same goes for b." in text for text in notices(receiver, "owner")] == [False, True]


@pytest.mark.anyio
async def test_serve_tells_when_its_whole_home_has_gone(home, receiver, runtime, clock):
    (folder := home / "agents").mkdir()
    agent_file(folder, receiver, "notes", every="1h")
    resident = Resident(roster := Roster(runtime, Home(folder)), Embedded(roster))
    await resident.look()
    await finished("backup")
    folder.rename(home / "moved")
    for _ in range(2):
        await resident.look()
        clock.advance(seconds=10)
    await finished("broken notes")
    assert ["No file defines this agent" in text for text in notices(receiver)] == [True]


@pytest.fixture(params=["tick", "run", "Python"])
def wake(request, cli, home, clock):
    """Wakes the agent `notes` as cron or a program would, and returns the exit code."""

    def in_python():
        with Agent.from_file(home / "notes.md", clock=clock) as agent:
            try:
                agent.tick_sync()
            except AllswellError:
                return 1
        return 0

    return {"tick": lambda: cli("tick").code, "run": lambda: cli("run", "notes").code}.get(request.param, in_python)


@pytest.mark.parametrize("step", ["write", "read"])
def test_a_store_that_fails_is_told_once_and_then_how_long_it_lasted(wake, home, receiver, clock, monkeypatch, step):
    def full(database, synced=True):
        raise StoreError("database or disk is full")

    agent_file(home, receiver, "notes", every="5m")
    wake()
    with monkeypatch.context() as patch:
        patch.setattr(Database, step, full)
        for _ in range(3):
            clock.advance(minutes=10)
            assert wake() == 1
    assert ["disk is full" in text for text in notices(receiver)] == [True]
    clock.advance(minutes=10)
    assert [wake() for _ in range(2)] == [0, 0]
    _, note = notices(receiver)
    assert "can be stored again" in note and "lasted 30 minutes" in note


def test_a_disk_that_hovers_at_full_is_no_flood_and_is_told_if_it_stays_full(cli, home, receiver, clock, monkeypatch):
    def tick(is_full):
        clock.advance(minutes=1)
        with monkeypatch.context() as patch:
            if is_full:
                patch.setattr(Database, "write", mock.Mock(side_effect=StoreError("database or disk is full")))
            cli("tick")

    def alerts():
        return sum("disk is full" in text for text in notices(receiver))

    agent_file(home, receiver, "notes", every="1m")
    for minute in range(16):
        tick(is_full=minute % 2)
    assert alerts() == 3
    clock.advance(minutes=20)
    tick(is_full=True)
    assert alerts() == 4


@pytest.mark.anyio
async def test_under_serve_only_an_outage_that_lasts_is_told(resident, home, receiver, runtime, clock):
    agent_file(home, receiver, "notes", every="1h")
    await resident.look()
    for seconds, told in ((5, 0), (30, 2)):
        with outage(runtime):
            for _ in range(2):
                await resident.tick()
                await finished("outage", "lasting outage")
                clock.advance(seconds=seconds)
        for _ in range(2):
            await resident.tick()
            await finished("notes")
        assert len(notices(receiver)) == told


@pytest.mark.parametrize("damage", ["deleted", "replaced", "emptied", "its log deleted"])
def test_a_database_that_has_lost_its_file_takes_nothing_more(tmp_path, damage):
    path = tmp_path / "state.db"
    database = Database(f"sqlite:///{path}")
    shutil.copy(path, tmp_path / "copy.db")
    if damage == "replaced":
        (tmp_path / "copy.db").rename(path)
    elif damage == "emptied":
        path.write_bytes(b"")
    else:
        (path if damage == "deleted" else tmp_path / "state.db-wal").unlink()
    with pytest.raises(StoreError, match="deleted or replaced"), database.write():
        pass
    database.close()


@pytest.mark.anyio
async def test_serve_tells_and_ends_when_an_older_state_takes_the_place_of_its_own(home, receiver, runtime, clock):
    agent_file(home, receiver, "notes", every="1h")
    resident = Resident(roster := Roster(runtime, Home(home)), Embedded(roster))
    await resident.look()
    await resident.tick()
    await finished("notes")
    with runtime.database.write() as tx:
        tx.remove(tx.one(FactRow, "ticks"))
    clock.advance(seconds=10)
    with pytest.raises(StoreError, match="deleted or replaced"):
        await resident.run()
    assert ["deleted or replaced" in text for text in notices(receiver)] == [True]
    assert resident.pulse.problem()


@pytest.mark.anyio
async def test_serve_notices_at_once_that_sqlite_has_restored_a_copy_in_place(home, receiver, runtime, tmp_path):
    if runtime.database.is_postgres:
        pytest.skip("PostgreSQL has no file")
    agent_file(home, receiver, "notes", every="1h")
    resident = Resident(roster := Roster(runtime, Home(home)), Embedded(roster))
    await resident.look()
    await resident.tick()
    await finished("notes")
    with closing(sqlite3.connect(runtime.database.path)) as live, closing(sqlite3.connect(":memory:")) as old:
        live.backup(old)
        with runtime.database.write() as tx:
            runtime.log(tx, "notes", None, "paused")
        await resident.tick()
        live.execute("VACUUM")
        await resident.tick()
        assert resident.fatal is None
        old.backup(live)
    await resident.tick()
    assert "deleted or replaced" in str(resident.fatal)

    runtime.stopping = False
    restarted = Resident(roster, Embedded(roster))
    for _ in range(2):
        await restarted.tick()
        await finished("notes")
    assert "webhook events that it does not have are lost" in notices(receiver)[-1]


def test_a_lock_that_is_kept_far_past_the_time_limit_is_an_alert(cli, wake, home, receiver, database_url, clock):
    agent_file(home, receiver, "notes", every="5m")
    cli("tick")
    with Runtime(Database(database_url), clock=clock) as other, other.process.lock(agent_lock("notes"), clock.now()):
        clock.advance(minutes=5)
        assert cli("tick").code == 0
        clock.advance(hours=3)
        assert wake() == 1
    assert [f"process {os.getpid()} on" in text for text in notices(receiver)] == [True]


def test_a_frozen_process_loses_its_locks_but_may_still_be_sending(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/state.db"
    with Runtime(Database(url)) as frozen, Runtime(Database(url)) as other, frozen.process.lock("agent a") as lost:
        monkeypatch.setattr(proof.Proof, "touch", lambda self: None)
        os.utime(tmp_path / "state.db-alive" / frozen.process.id, (time.time() - 120,) * 2)
        with other.process.lock("agent a") as lock, lock.write() as tx:
            assert other.process.may_still_act(tx, frozen.process.id)
        with pytest.raises(StoreError, match="taken over"), lost.write():
            pass


FORKS_AND_DIES = """
import os, sys
from allswell.store.database import Database
from allswell.store.processes.locks import Process
process = Process(Database(sys.argv[1]), "tick")
with process.lock("agent a"):
    if os.fork() == 0:
        print(flush=True)
        sys.stdin.read()
    os._exit(0)
"""


@pytest.mark.slow
def test_a_forked_child_does_not_keep_its_dead_parents_lock(tmp_path):
    url, pipe = f"sqlite:///{tmp_path}/state.db", subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", FORKS_AND_DIES, url], stdin=pipe, stdout=pipe) as parent:
        parent.stdout.readline()
        parent.wait()
        with Runtime(Database(url)) as runtime, runtime.process.lock("agent a") as lock:
            assert lock
