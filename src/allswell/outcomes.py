"""Every ending has a name."""

from collections.abc import Iterable
from typing import Literal, get_args

# In rising order: where several apply, the later one wins.
Outcome = Literal[
    "running",
    "skipped",
    "done",
    "idle",
    "quiet",
    "awaiting_approval",
    "partial",
    "undelivered",
    "maybe_sent",
    "over_budget",
    "over_limit",
    "stuck",
    "failed",
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=OUTCOMES.index)


def is_trouble(outcome: Outcome) -> bool:
    """Whether it exits 1 and reaches the owner as a notice."""
    return OUTCOMES.index(outcome) >= OUTCOMES.index("partial")
