"""The build step, and the history policy.

Shortening changes the prefix, so the provider's cache is lost and everything is paid for again. It is therefore
done seldom and in one large batch: only above a threshold, and only when it frees a good part of the request.
"""

from allswell.loop.calling import Prepared, current_model
from allswell.loop.history import WORTH_MASKING, History
from allswell.loop.limits import likely_tokens
from allswell.loop.steps import Shortened
from allswell.loop.task import Task

DEFAULT_SHARE_OF_WINDOW = 0.6
SMALLEST_GAIN = 0.25


def build_context(task: Task) -> Prepared:
    """The next request: the task's own, or one that asks for a summary first."""
    history, policy, model = task.history, task.agent.history, current_model(task)
    output = task.agent.limits.output
    if history.summary_reply:
        turns, reply = history.summary_reply
        # Without a whole summary, masking is the safe way to the same end.
        task.journal.append(Shortened(turns=turns, summary="" if reply.unfinished else reply.text.strip()))

    body = model.encode(history.request(output))
    if policy.policy == "keep":
        return Prepared(model, body)
    known_size, known_tokens = history.measured
    tokens = known_tokens + likely_tokens(len(body) - known_size)
    room = model.window() - output
    overflows = history.too_long or tokens > room
    upto = len(history.turns) - (1 if overflows else policy.recent)
    if overflows or tokens > (policy.above or DEFAULT_SHARE_OF_WINDOW * room):
        summarize = policy.policy == "summarize" and not history.too_long
        gain = _gain(history, upto, summarize)
        if gain > (0 if overflows else SMALLEST_GAIN * len(body)):
            if summarize:
                return Prepared(model, model.encode(history.request(output, upto)), summary_of=upto, can_shorten=True)
            task.journal.append(Shortened(turns=upto))
            body = model.encode(history.request(output))
    return Prepared(model, body, can_shorten=not history.too_long and history.shortened.turns < len(history.turns) - 1)


def _gain(history: History, upto: int, summarize: bool) -> int:
    """Roughly the bytes that shortening would free."""
    turns = history.turns[history.shortened.turns : max(upto, 0)]
    if summarize:
        return sum(
            len(entry.text) + sum(len(call.arguments) for call in entry.calls) for t in turns for entry in t.entries()
        )
    return sum(max(len(result.text) - WORTH_MASKING, 0) for turn in turns for result in turn.results.values())
