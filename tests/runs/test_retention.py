import pytest
from sqlalchemy import func, select

from allswell import Item, Unparsable, tool
from allswell.agent.permissions import RISK
from allswell.store.tables import metadata
from allswell.testing import Call
from support.always_on import history

WEEK = 7 * 24 * 60


def sizes(runtime):
    with runtime.database.read() as tx:
        count = select(func.count())
        return {name: tx.execute(count.select_from(table)).scalar_one() for name, table in metadata.tables.items()}


@pytest.mark.slow
def test_a_year_leaves_no_more_than_half_a_year_does_and_still_drops_repeats(digest, board, reader, live, runtime):
    agent = digest(every="5m", retention="30d")

    def weeks(first):
        for week in range(first, first + 26, 2):
            board.post(week)
            live(agent, WEEK, weeks=2)
        return sizes(runtime)

    half, whole = weeks(0), weeks(26)
    assert (half.pop("ledger"), whole.pop("ledger")) == (13, 26)
    assert whole == half and whole["journal"] and whole["inbox"] < 6
    board.log.append(Item(id="0", title="Item 0"))
    assert [run.outcome for run in agent.tick_sync()] == ["idle"]
    assert len(reader.texts) == 26


def test_idle_runs_go_after_a_week(digest, live, runtime):
    live(digest(every="12h"), 12 * 60, days=20)
    assert 14 <= len(history(runtime)) <= 17


def test_what_is_pending_parked_or_in_doubt_outlives_retention(digest, board, reader, model, clock, live, runtime):
    agent = digest(every="1d", retention="2d")
    board.log.append(Unparsable("odd", "no sense"))
    board.post(1)
    model.fail("401", times=None)
    live(agent, WEEK, weeks=4)
    model.heal()
    reader.faults.append(TimeoutError())
    agent.tick_sync()
    board.faults["read"] = ConnectionError()
    live(agent, WEEK, weeks=4)
    assert sizes(runtime)["inbox"] == 2
    [doubt] = agent.maybe_sent()
    agent.resolve_sync(doubt.id, sent=False)
    assert len(reader.texts) == 1 and "Item 1" in reader.texts[0]


def test_a_named_run_is_not_done_again_after_its_history_is_gone(make_agent, model, clock, runtime):
    refunds = []

    @tool(approval="auto")
    def refund() -> str:
        """Refund."""
        refunds.append(1)
        return "ok"

    agent = make_agent(tools=[refund], retention="2d")
    model.script(Call("refund"), "Refunded.")
    agent.run_sync("Refund it.", run_id="ticket-17")
    clock.advance(days=400)
    agent.tick_sync()
    assert sizes(runtime)["journal"] == 0
    assert agent.run_sync("Refund it.", run_id="ticket-17").text == "Refunded."
    assert refunds == [1]


def test_what_a_digest_has_done_about_a_pending_item_outlives_retention(digest, board, reader, model, live):
    opened = []

    @tool(effect="write", approval="auto")
    def open_ticket(title: str) -> str:
        """Open a ticket."""
        opened.append(title)
        model.fail("401", times=None)
        return "Opened."

    agent = digest(every="1d", retention="2d", tools=[open_ticket], accept_risk=RISK)
    board.post(1)
    model.script(Call("open_ticket", {"title": "About item 1"}))
    agent.tick_sync()
    board.faults["read"] = ConnectionError()
    live(agent, 24 * 60, days=6)
    board.faults.clear()
    model.heal()
    live(agent, 24 * 60, days=1)
    assert opened == ["About item 1"] and "About item 1" in str(model.requests[-1].json())
