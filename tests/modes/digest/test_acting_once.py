"""A digest's writing tool acts once for an item, whatever fails after it."""

import re

import pytest

from allswell import tool
from allswell.agent.permissions import RISK
from allswell.testing import Call
from support.digests import report
from support.fakes import Crash


@pytest.fixture
def tickets():
    return []


@pytest.fixture
def agent(digest, tickets):
    @tool(approval="auto")
    def open_ticket(title: str) -> str:
        """Open a ticket."""
        tickets.append(title)
        return "opened"

    return lambda **keys: digest(tools=[open_ticket], accept_risk=RISK, **keys)


@pytest.fixture
def trouble(model, tickets):
    """The model opens a ticket in each new task, in new words. After that it meets `trouble`, if there is any."""
    trouble = []

    def step(seen):
        if len(seen.history) == 1:
            return Call("open_ticket", {"title": f"{seen.items[0]['title']} ({len(model.requests)})"})
        return trouble[0] if trouble else report(*((item["title"], item["id"]) for item in seen.items))

    model.script(*[step] * 30)
    return trouble


def test_after_an_outage_the_task_goes_on_and_new_items_get_their_own(agent, trouble, tickets, board, reader, model):
    board.post(1, "Database down")
    model.fail("500", skip=1, times=None)
    assert agent().run_sync().outcome == agent().run_sync().outcome == "failed"
    model.heal()
    board.post(2, "Disk full")
    assert agent().run_sync().outcome == "done"
    assert [title.partition(" (")[0] for title in tickets] == ["Database down", "Disk full"]
    assert "Database down" in reader.texts[0] and "Disk full" in reader.texts[0]
    assert "already made this call" in model.seen[-1].history[0].text


def test_an_item_whose_line_had_to_wait_is_not_acted_on_or_paid_for_again(agent, trouble, tickets, board, reader):
    board.post(1, "Database down")
    board.faults["recheck"] = ConnectionError("down")
    agent().run_sync()
    board.faults.clear()
    assert agent().run_sync().model_calls == 0
    assert len(tickets) == 1 and "Database down" in reader.texts[0]


def test_nor_one_that_was_listed_by_rule_in_an_edition_that_did_not_go(agent, trouble, tickets, board, reader):
    board.post(1, "Database down")
    trouble.append("I would rather chat.")
    board.faults["recheck"] = ConnectionError("down")
    agent().run_sync()
    board.faults.clear()
    agent().run_sync()
    assert len(tickets) == 1 and "Database down" in reader.texts[0]


def test_of_several_batches_none_acts_again(agent, trouble, tickets, board, reader):
    board.post(1, "Database down"), board.post(2, "Disk full")
    board.faults["recheck"] = ConnectionError("down")
    agent(limits={"output": 31}).run_sync()
    assert len(tickets) == 2
    board.faults.clear()
    agent().run_sync()
    assert len(tickets) == 2 and "Database down" in reader.texts[0] and "Disk full" in reader.texts[0]


def test_a_task_about_a_newer_version_is_told_what_was_done(agent, trouble, board, model):
    board.post(1, "Database down")
    model.fail("500", skip=1, times=None)
    agent().run_sync()
    model.heal()
    board.post(1, "Database still down")
    agent().run_sync()
    assert 'open_ticket "{\\"title\\":\\"Database down' in model.seen[-1].history[0].text


@pytest.mark.parametrize("sent", [True, False])
def test_nor_one_whose_call_a_person_resolved_between_two_crashes(digest, trouble, tickets, board, reader, clock, sent):
    attempts = []

    @tool(approval="auto")
    def open_ticket(title: str) -> str:
        """Open a ticket."""
        attempts.append(title)
        tickets.extend([title] * (sent or len(attempts) > 1))
        if len(attempts) == 1:
            raise TimeoutError
        return "opened"

    def agent():
        return digest(tools=[open_ticket], accept_risk=RISK, every="1h")

    board.post(1, "Database down")
    [run] = agent().tick_sync()
    clock.advance(hours=1)
    board.faults["read"] = Crash()
    with pytest.raises(Crash):
        agent().tick_sync()
    with pytest.raises(Crash):
        agent().resolve_sync(re.search(r"\((\w+)\)", run.detail)[1], sent=sent)
    board.faults.clear()
    agent().tick_sync()
    agent().tick_sync()
    assert len(tickets) == 1 and ["Database down" in text for text in reader.texts] == [True]
