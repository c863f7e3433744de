import json
import signal
import subprocess
import unicodedata

import pytest

from allswell.agent.home import Home
from allswell.store.rows import EventRow
from allswell.testing import Call
from allswell.views.budget import budgets
from allswell.views.events import EventLog
from allswell.views.runs import run_page, run_view
from allswell.views.status import status
from support.commands import ALLSWELL, write_agent
from support.fakes import Board, Letterbox
from support.history import seed
from support.inspection import open_runtime, write_digest, write_note


@pytest.fixture
def runtime(database_url, clock):
    with open_runtime(database_url, clock) as runtime:
        yield runtime


@pytest.fixture
def edition(make_agent, model):
    board = Board(ignore=[{"title": "bump"}])
    board.post(1, "Žluťoučký kůň [bold]escaped", url="https://forge.test/acme/api/pull/1")
    board.post(12, "Lunch at 100% discount", url="https://forge.test/acme/api/pull/12")
    board.post(3, "Bump a dependency")
    model.script(Call("report", {"lines": [{"ids": ["i1"], "text": "The horse is out"}], "skipped": ["i2"]}))
    return make_agent(sources={"eng": board}, deliver={"me": Letterbox()}).run_sync()


@pytest.mark.parametrize(
    ("asked", "states"),
    [
        ("ŽLUŤOUČKÝ KŮŇ", ["reported"]),
        (unicodedata.normalize("NFD", " kůň  žluťoučký\r\n"), ["reported"]),
        ("100%", ["skipped"]),
        ("_", []),
        ("title", []),
        ("bump", ["ignored"]),
        ("https://forge.test/acme/api/pull/1", ["reported"]),
        ("<HTTP://Forge.test/acme/api/pull/12/files#diff-3>", ["skipped"]),
        ("https://forge.test/acme/api/pull/123", []),
    ],
)
def test_why_finds_an_item_however_it_is_typed(cli, edition, asked, states):
    assert [item["state"] for item in cli("why", asked, "--json").json["items"]] == states


def test_why_tells_the_fate_in_words(cli, edition):
    shown = cli("why", "escaped", "kůň").out

    assert "Žluťoučký kůň [bold]escaped" in shown
    assert "It was reported as “The horse is out”" in shown
    assert edition.id in shown


def test_why_with_no_match_shows_how_far_each_source_was_read(cli, edition, clock):
    (source,) = cli("why", "zeppelin", "--json").json["sources"]

    assert (source["name"], source["bookmark"]) == ("eng", clock.now().isoformat())
    assert "No item that was read matches" in cli("why", "zeppelin").out
    assert cli("why", " ").code == 2


def test_why_reaches_old_items_and_says_when_there_are_more(home, cli, runtime):
    seed(home, runtime, runs=600, agents=2)

    assert [item["id"] for item in cli("why", "https://shop.example/orders/1", "--json").json["items"]] == [1]
    found = cli("why", "refund", "--limit", "2", "--json").json
    assert ([item["id"] for item in found["items"]], found["more"]) == ([600, 599], True)


def test_a_run_has_the_fate_of_its_items_and_its_outbox_rows(edition, runtime):
    with runtime.database.read() as tx:
        view = run_view(tx, "morning", edition.id)
        assert run_view(tx, "evening", edition.id) is None

    assert view.run == edition
    assert [item.state for item in view.items] == ["reported", "skipped"]
    assert [(row.kind, row.state) for row in view.effects] == [("edition", "confirmed")]


def test_runs_come_newest_first_and_pages_miss_none(home, cli, runtime):
    seed(home, runtime, runs=12, agents=3)

    assert [run["id"][-2:] for run in cli("runs", "--limit", "2", "--json").json] == ["12", "11"]
    assert [run["id"][-2:] for run in cli("runs", "agent-1", "--json").json] == ["10", "07", "04", "01"]
    with runtime.database.read() as tx:
        first = run_page(tx, "agent-1", limit=2)
        second = run_page(tx, "agent-1", limit=2, before=first.older)
    assert ([run.id[-2:] for run in first.runs + second.runs], second.older) == (["10", "07", "04", "01"], None)
    assert cli("runs", "--limit", "0").code == 2


def test_schedule_lists_times_in_the_agents_zone_across_a_change_of_the_clocks(home, cli):
    file = write_digest(home, schedule="30 2 * * *", timezone="Europe/Warsaw")

    times = cli("schedule", file, "--from", "2026-10-24T02:00", "--count", "3", "--json").json

    assert times == ["2026-10-24T02:30:00+02:00", "2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"]
    assert cli("schedule", file).out.startswith("At 02:30 every day (Europe/Warsaw)")


@pytest.mark.parametrize("start", ["tomorrow", "25.10.2026", "9999-12-31T23:00", "0001-01-01"])
def test_schedule_refuses_a_time_that_it_cannot_use(home, cli, start):
    ended = cli("schedule", write_digest(home, schedule="30 2 * * *", timezone="Europe/Warsaw"), "--from", start)

    assert (ended.code, "2026-10-25" in ended.err) == (2, True)


def test_an_agent_without_a_schedule_has_no_times(home, cli):
    assert cli("schedule", write_digest(home), "--json").json == []


def test_budget_shows_spend_in_its_window_and_suggests_a_limit_from_enough_runs(home, cli, model, clock):
    (home / "allswell.yaml").write_text("budget: {day: {usd: 5}}")
    priced = model.settings() | {"price": {"input": 1, "output": 10}}
    file = write_agent(home, model=priced, budget={"hour": {"usd": 1}})
    run = cli("run", file, "--prompt", "Well?", "--json").json
    assert cli("budget", "--json").json["agents"][0]["suggestions"] == []
    clock.advance(hours=2)
    for _ in range(2):
        cli("run", file, "--prompt", "Well?")

    found = cli("budget", "morning", "--json").json

    (agent,) = found["agents"]
    assert {"window": "hour", "unit": "usd", "used": pytest.approx(2 * run["usd"]), "limit": 1} in agent["uses"]
    assert {"window": "day", "unit": "usd", "used": pytest.approx(3 * run["usd"]), "limit": 5} in found["home"]
    tokens, usd = agent["suggestions"]
    assert tokens["usual"] == run["input_tokens"] + run["output_tokens"] and tokens["enough"] < 2 * 4096
    assert f": {tokens['enough']:,.0f};" in cli("budget").out
    write_agent(home, model=priced, limits={"tokens": int(tokens["enough"]), "usd": usd["enough"]})
    assert cli("run", file, "--prompt", "Well?", "--json").json["outcome"] == "done"


def test_events_come_oldest_first_for_one_agent_or_all(home, cli):
    file, _ = write_digest(home), write_digest(home, "evening")
    write_note(home, "a.md", "Review the auth change")
    run = cli("run", file, "--json").json
    cli("pause", "evening")

    assert [event["kind"] for event in cli("events", "--json").json][-2:] == ["run", "paused"]
    last = cli("events", "morning", "--json").json[-1]
    assert (last["run_id"], last["data"]["outcome"]) == (run["id"], "done")
    assert f"run {run['id']} done" in cli("events").out


@pytest.mark.slow
def test_following_prints_new_events_until_ctrl_c(home, cli):
    write_digest(home)
    cli("pause", "morning")
    with subprocess.Popen([*ALLSWELL, "events", "--follow", "--json"], stdout=subprocess.PIPE, text=True) as process:
        try:
            kinds = [json.loads(process.stdout.readline())["kind"]]
            cli("resume", "morning")
            kinds.append(json.loads(process.stdout.readline())["kind"])
        finally:
            process.send_signal(signal.SIGINT)

    assert (kinds, process.returncode) == (["paused", "resumed"], 0)


@pytest.mark.slow
def test_an_event_that_commits_after_a_later_one_is_still_followed_once(postgres, clock):
    log = EventLog()
    with open_runtime(postgres.new_database(), clock) as runtime:

        def add(tx, kind):
            tx.add(EventRow(at=clock.now(), agent="morning", kind=kind, data={}))

        def new():
            with runtime.database.read() as tx:
                return [row.kind for row in log.since_last(tx, clock.now())]

        with runtime.database.write() as slow:
            add(slow, "slow")
            with runtime.database.write() as quick:
                add(quick, "quick")
            with runtime.database.read() as tx:
                assert [row.kind for row in log.latest(tx, clock.now(), 10)] == ["quick"]
            assert new() == []
        assert (new(), new()) == (["slow"], [])


@pytest.mark.slow
def test_no_view_walks_through_the_history(tmp_path, clock):
    """Counted in steps of SQLite's virtual machine, which do not depend on how busy this machine is."""

    def steps(runs):
        counted, each = [], []
        with open_runtime(f"sqlite:///{tmp_path}/{runs}.db", clock) as runtime:
            seed(tmp_path, runtime, runs=runs, agents=2)
            files = Home(tmp_path).load_all()
            # Two connections, since `status` opens a transaction of its own.
            with runtime.database.read() as one, runtime.database.read() as other:
                for tx in (one, other):
                    tx.connection.connection.dbapi_connection.set_progress_handler(lambda: counted.append(1), 1)

            for view in (
                lambda tx: status(runtime, files),
                lambda tx: status(runtime, files, "agent-1"),
                lambda tx: budgets(tx, files, clock.now()),
                lambda tx: run_page(tx, "agent-1", before=100),
                lambda tx: run_view(tx, "agent-1", "r000000001"),
                lambda tx: EventLog("agent-1").latest(tx, clock.now(), 50),
            ):
                counted.clear()
                with runtime.database.read() as tx:
                    view(tx)
                each.append(len(counted))
        return each

    few = steps(300)
    assert min(few) > 100
    assert steps(2400) == pytest.approx(few, rel=0.05)
