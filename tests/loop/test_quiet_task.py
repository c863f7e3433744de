"""A scheduled task that is to speak only when something is wrong."""

import pytest

from allswell import tool
from allswell.testing import Call
from support.fakes import Letterbox

QUIET = Call("nothing_to_do", {"reason": "All disks have room."})


@tool(effect="read")
def free_space(disk: str) -> str:
    """Free space."""
    raise OSError("no such disk")


@pytest.fixture
def box():
    return Letterbox()


@pytest.fixture
def watcher(make_agent, box):
    def make(**keys):
        when = {"schedule": "0 7 * * *", "timezone": "UTC", "instructions": "If all is well, say HEARTBEAT_OK."}
        return make_agent(**when, deliver={"me": box}, **{"tools": [free_space]} | keys)

    return make


def test_it_sends_nothing_and_the_next_period_starts_where_it_ended(watcher, model, box, clock):
    model.script(QUIET, "A disk is full.")
    run, ended = watcher().run_sync(), clock.now()
    assert (run.outcome, run.detail, box.texts) == ("quiet", "All disks have room", [])
    clock.advance(days=1)
    assert watcher().run_sync().outcome == "done"
    assert f"from {ended.isoformat(timespec='seconds')}" in model.seen[1].prompt


@pytest.mark.parametrize("word", ["HEARTBEAT_OK", "**NO_REPLY**\n", "[SILENT]", "nothing_to_do"])
def test_a_word_for_silence_is_corrected_and_never_delivered(watcher, model, box, word):
    model.script(word, QUIET)
    assert (watcher().run_sync().outcome, box.texts) == ("quiet", [])


def test_it_says_the_all_clear_when_asked_to(watcher, model, box):
    model.script(QUIET)
    assert watcher(on_quiet="say").run_sync().outcome == "quiet"
    assert len(box.texts) == 1 and "All's well" in box.texts[0]


def test_a_task_that_could_not_look_is_not_quiet(watcher, model, box):
    model.script(Call("free_space", {"disk": "db1"}), QUIET)
    assert watcher(on_quiet="say").run_sync().outcome == "partial"
    assert len(box.texts) == 1 and "no such disk" in box.texts[0]


def test_a_question_gets_an_answer_and_an_owners_tool_keeps_its_name(watcher, model):
    @tool(effect="read")
    def nothing_to_do() -> str:
        """The owner's own."""
        return "mine"

    watcher().run_sync("How are the disks?")
    assert "nothing_to_do" not in model.seen[0].tools
    model.script(Call("nothing_to_do"))
    assert watcher(tools=[nothing_to_do]).run_sync().outcome == "done" and model.seen[-1].results == ["mine"]


def test_a_run_that_covers_a_failed_ones_period_is_told_what_that_one_has_done(watcher, model, clock):
    @tool(effect="write", approval="auto")
    def open_ticket(title: str) -> str:
        """Open a ticket."""
        return "Opened."

    agent = watcher(tools=[open_ticket], limits={"turns": 1})
    model.script(Call("open_ticket", {"title": "Disk db1 is full"}), "A ticket is open.", "All is well.")
    outcomes = []
    for _ in range(3):
        outcomes.append(agent.run_sync().outcome)
        clock.advance(days=1)
    assert outcomes == ["over_limit", "done", "done"]
    assert ["Disk db1 is full" in seen.prompt for seen in model.seen] == [False, True, False]
