"""What a mode is given for one run, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from allswell.errors import Unreadable, describe
from allswell.loop.history import History
from allswell.loop.limits import Meter
from allswell.loop.steps import Stopped
from allswell.outcomes import Outcome, worst
from allswell.runtime.mode import Mode
from allswell.runtime.scope import Scope
from allswell.store.rows import RunRow
from allswell.store.transaction import Transaction


@dataclass(frozen=True)
class Work:
    scope: Scope
    mode: Mode
    run: RunRow
    meter: Meter
    at_once: bool
    """A person asked, so back-offs are skipped."""
    not_done: list[str] = field(default_factory=list)
    """In a dry run, the effects that there would have been."""
    failed_tools: dict[str, str] = field(default_factory=dict)
    """What was said of each failure, and its tool. They have incidents of their own."""


@dataclass
class Verdict:
    """How the work went, before anything in the outbox is counted."""

    outcome: Outcome
    details: list[str] = field(default_factory=list)
    text: str = ""
    troubles: list[Stopped] = field(default_factory=list)
    """What the owner must hear of, apart from sources and outbox rows, which have incidents of their own."""
    commit: Callable[[Transaction], None] | None = None
    """Settles items and queues messages, in the transaction that marks the work as finished."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many items were skipped, ignored or resolved, for the all-clear."""
    acted: bool = False
    """It did something that has no outbox row of this run, so it is `done` rather than `quiet`."""
    got_somewhere: bool = False
    """Some item was settled or handed on."""

    @classmethod
    def stopped_by(cls, stopped: Stopped) -> "Verdict":
        verdict = cls(stopped.outcome)
        verdict.trouble(stopped)
        return verdict

    @classmethod
    def of_error(cls, error: Exception) -> "Verdict":
        passing = isinstance(error, Unreadable) and error.passing
        return cls.stopped_by(
            Stopped(outcome="failed", detail=describe(error), reason="outage" if passing else "account")
        )

    def add(self, outcome: Outcome, *details: str) -> None:
        self.outcome = worst([self.outcome, outcome])
        self.details += [detail for detail in details if detail and detail not in self.details]

    def trouble(self, stopped: Stopped) -> None:
        self.troubles.append(stopped)
        self.add(stopped.outcome, stopped.detail)

    def fell_short(self, detail: str) -> None:
        self.trouble(Stopped(outcome="partial", detail=detail, reason="task"))

    def note_failed_tools(self, history: History) -> None:
        for detail in tool_troubles(history):
            self.fell_short(detail)

    def left_behind(self, count: int, why: str = "") -> None:
        detail = f"{count} more {'item waits' if count == 1 else 'items wait'} for a later run" + (why and f" ({why})")
        self.trouble(Stopped(outcome="partial", detail=detail, reason="limit"))

    @property
    def main_trouble(self) -> Stopped | None:
        outcome = worst(stopped.outcome for stopped in self.troubles) if self.troubles else None
        return next((stopped for stopped in self.troubles if stopped.outcome == outcome), None)


def tool_troubles(history: History) -> dict[str, str]:
    return {f"the tool {name} failed: {error}": name for name, error in history.failed_tools().items()}
