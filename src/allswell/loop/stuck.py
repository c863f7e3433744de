"""Notices a model that is going in circles."""

import json

from allswell.loop.history import History, Turn
from allswell.loop.steps import Resulted

WINDOW = 8
REPEATS = 3
WARNING = (
    "You are going in circles: your last calls brought nothing new. Do something different, or finish with what you "
    "have and say what is missing. If this goes on, the task will be stopped."
)


def circle(history: History) -> str | None:
    """What the model keeps doing, if anything. A call whose result changes, as in paging, is progress."""
    recent = history.attempt[-WINDOW:]
    if len(recent) < REPEATS:
        return None
    if all(result.status != "ok" for turn in recent[-REPEATS:] for result in turn.results.values()):
        return "kept making calls that failed"
    last = recent[-1]
    if all(sum(_has(turn, last, position) for turn in recent) >= REPEATS for position in last.results):
        return f"kept calling {last.calls[0].name} with the same arguments and the same result"
    return None


def was_warned(history: History) -> bool:
    return any(turn.correction and turn.correction.warning for turn in history.attempt[-WINDOW:])


def _has(turn: Turn, model: Turn, position: int) -> bool:
    call, result = model.calls[position], model.results[position]
    return turn is model or any(
        _is_same(other, result) and _meaning(turn.calls[place].arguments) == _meaning(call.arguments)
        for place, other in turn.results.items()
    )


def _is_same(one: Resulted, other: Resulted) -> bool:
    if (one.tool, one.whole_size) != (other.tool, other.whole_size):
        return False
    # The last line of a capped result names its own turn.
    return one.text.rpartition("\n")[0] == other.text.rpartition("\n")[0] if one.whole_size else one.text == other.text


def _meaning(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
