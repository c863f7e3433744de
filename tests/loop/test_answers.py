"""What ends a task, and what is corrected instead."""

import datetime

import pytest
from pydantic import BaseModel, field_validator

from allswell import UsageError, tool
from allswell.testing import Call, Say
from support.fakes import Letterbox
from support.shop import FORMATS, record, refund, refund_tool, steps


class Parcel(BaseModel):
    city: str
    due: datetime.date

    @field_validator("city")
    @classmethod
    def known(cls, city):
        if city == "Atlantis":
            raise ValueError("we do not deliver there")
        return city


BRNO = {"city": "Brno", "due": "2027-01-05"}


@pytest.mark.parametrize("provider", FORMATS)
def test_a_typed_answer_is_validated_corrected_and_returned(make_agent, model, provider):
    model.script("It is in Brno.", Call("final_answer", BRNO | {"city": "Atlantis"}), Call("final_answer", BRNO))
    agent = make_agent(model=model.settings(provider), answer=Parcel)
    run = agent.run_sync("Where?", run_id="t")
    assert (run.outcome, run.model_calls) == ("done", 3)
    assert run.value == Parcel(**BRNO) == agent.run_sync("Where?", run_id="t").value
    assert "we do not deliver there" in model.seen[2].results[0]


def test_a_typed_answer_written_as_text_keeps_every_character(make_agent, model):
    model.script('{\n "city": "Br\u2028no",\n "due": "2027-01-05"\n}')
    assert make_agent(answer=Parcel).run_sync("Where?").value.city == "Br\u2028no"


def test_a_failed_dry_run_has_no_typed_answer(make_agent, model):
    model.script(refund(1))
    model.fail("401", skip=1)
    run = make_agent(answer=Parcel, tools=[refund_tool([])]).run_sync("Refund it", dry_run=True)
    assert (run.outcome, run.value) == ("failed", None)
    assert "Not done in a dry run" in run.text


def test_a_saved_answer_that_no_longer_fits_its_type_is_named(make_agent, model):
    class Weight(BaseModel):
        grams: int

    model.script(Call("final_answer", BRNO))
    make_agent(answer=Parcel).run_sync("Where?", run_id="t")
    with pytest.raises(UsageError, match="does not fit Weight"):
        make_agent(answer=Weight).run_sync("Where?", run_id="t")


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (Say("The total is 1", unfinished="length"), "cut off at limits.output"),
        (Say(calls=[refund(1)], unfinished="length"), "cut off at limits.output"),
        (Say("No.", unfinished="content_filter"), "content_filter"),
        ("  ", "empty"),
        (Call("refund", '{"order": 1'), "not valid JSON"),
        (Call("refund", '{"order": NaN}'), "not valid JSON"),
        (Call("refund", "[1]"), "must be a JSON object"),
        (Call("refund", {"order": "1"}), "order"),
        (Call("refund", {"order": 1, "to": "me"}), "It takes order"),
        (Call("wire_money"), "There is no tool 'wire_money'"),
    ],
)
def test_a_bad_reply_is_corrected_twice_then_fails_by_name(make_agent, model, reply, named):
    model.default, done, out = reply, [], Letterbox()
    agent = make_agent(tools=[refund_tool(done, approval="auto")], deliver={"me": out})
    run = agent.run_sync("Refund order 1")
    assert (run.outcome, run.text, run.model_calls, done) == ("failed", "", 3, [])
    assert named in run.detail
    assert len(steps(agent, run, "reply")) == 3
    assert not out.of_kind("answer")
    assert named in out.of_kind("notice")[0]


def test_a_good_turn_resets_the_count_of_corrections(make_agent, model):
    wrong = [Call("record", {"n": word}) for word in "abcd"]
    model.script(*wrong[:2], Call("record", {"n": 1}), *wrong[2:], "Found it.")
    assert make_agent(tools=[record]).run_sync("Look").text == "Found it."


def test_the_answer_is_delivered_once(make_agent, model):
    model.script("Sales are up.")
    out = Letterbox()
    agent = make_agent(deliver={"me": out})
    assert [agent.run_sync("Report", run_id="t").outcome for _ in range(2)] == ["done", "done"]
    [text] = out.texts
    assert "Sales are up." in text


def test_a_report_written_around_a_dead_api_is_partial_and_says_so(make_agent, model):
    @tool(effect="read")
    def sales() -> str:
        raise ConnectionError("the API is down")

    model.script(Call("sales"), "A calm week.")
    out = Letterbox()
    run = make_agent(tools=[sales], deliver={"me": out}).run_sync("Report")
    assert (run.outcome, run.ok) == ("partial", False)
    assert run.text.startswith("A calm week.\n\n")
    for text in (run.text, run.detail, out.of_kind("answer")[0]):
        assert "sales" in text


def test_a_first_report_that_fails_leaves_no_hole_in_the_period(make_agent, model, clock):
    model.fail("401")
    agent = make_agent(instructions="Report.", schedule="0 7 * * *", timezone="UTC", deliver={"me": Letterbox()})
    assert agent.run_sync().outcome == "failed"
    clock.advance(days=1)
    agent.run_sync()
    assert "from 2027-01-04T07:00:00+00:00 to 2027-01-05" in model.seen[0].prompt
