"""`raise SystemExit`, which is also what `exit()` does, in the owner's classes and validators."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from allswell import tool
from allswell.agent.problems import AgentFileError, Problems
from allswell.testing import Call
from support.fakes import Board, Letterbox


def leave(*arguments):
    raise SystemExit(0)


async def leave_later(*arguments):
    leave()


@pytest.mark.parametrize(
    ("base", "method", "misdeed"),
    [
        (Board, "read", leave_later),
        (Board, "find_targets", leave_later),
        (Board, "recheck", leave_later),
        (Letterbox, "render", leave),
        (Letterbox, "recipient", leave),
        (Letterbox, "send", leave_later),
        (Letterbox, "send", lambda *arguments: leave_later()),
    ],
)
def test_an_exit_in_a_connector_fails_its_run_and_is_told(make_agent, base, method, misdeed):
    leaving, owner = type("Leaving", (base,), {"__module__": __name__, method: misdeed})(), Letterbox()
    board, reader = (leaving, Letterbox()) if base is Board else (Board(), leaving)
    board.post(1)
    run = make_agent(model="none", sources={"board": board}, deliver={"me": reader}, alerts=owner).run_sync()
    assert not run.ok and "SystemExit: 0" in run.detail
    assert "SystemExit: 0" in "".join(owner.texts)


def test_a_connector_with_several_bases_asks_them_in_pythons_order():
    class Plain(Letterbox):
        pass

    class Filtered(Letterbox):
        def recipient(self, origin):
            return "filtered"

    class Both(Plain, Filtered):
        pass

    assert Both().recipient(None) == "filtered"


class Order(BaseModel):
    number: Annotated[int, AfterValidator(lambda value: leave())]


@pytest.mark.parametrize("reply", [Call("look", {"order": {"number": 1}}), '{"number": 1}'])
def test_an_exit_in_a_validator_of_a_tool_or_of_the_answer_fails_the_run(make_agent, model, reply):
    @tool(effect="read")
    def look(order: Order) -> str:
        """Look an order up."""
        return "found"

    model.script(reply, Call("final_answer", {"number": 1}))
    run = make_agent(tools=[look], answer=Order).run_sync("Find it.")
    assert run.outcome == "failed" and "SystemExit: 0" in run.detail


def test_an_exit_in_a_validator_of_settings_is_a_mistake_in_that_file():
    problems = Problems(lambda where: "")
    problems.validate(Order, {"number": 1}, ("sources",))
    with pytest.raises(AgentFileError, match="SystemExit"):
        problems.raise_any()


def test_a_writing_tool_whose_result_cannot_be_shown_is_done_and_told(make_agent, model):
    @tool(approval="auto", serialize=leave)
    def book() -> object:
        """Book it."""
        return object()

    model.script(Call("book"), "Booked.")
    owner = Letterbox()
    assert make_agent(tools=[book], alerts=owner).run_sync("Book it.").outcome == "done"
    assert ["book went through, but" in text for text in owner.texts] == [True]
