"""How a task that was asked something gives its answer: as text, or in the owner's type."""

from pydantic import BaseModel

from allswell.loop.journal import Journal
from allswell.loop.own_tools import TypedTool
from allswell.loop.task import OwnTool, Result
from allswell.text import Json


def object_to(text: str, shape: type[BaseModel] | None) -> str | None:
    if shape is None:
        return None if text.strip() else "Your reply was empty. Give your answer."
    try:
        shape.model_validate_json(text)
    except (Exception, SystemExit):  # The owner's validators may raise anything.
        return "Give your answer by calling `final_answer`."
    return None


class FinalAnswer(TypedTool, OwnTool):
    name = "final_answer"
    description = "Give the final answer. This ends the task."

    def __init__(self, shape: type[BaseModel]) -> None:
        self.shape = shape

    def answer(self, arguments: Json, journal: Journal) -> Result:
        return Result("ok", "Recorded.", value=arguments, final=True)
