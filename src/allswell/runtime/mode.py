"""All that differs between `digest`, `each` and `task`. The stages ask a `Mode`, never which one it is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, ClassVar

from allswell.store import inbox

if TYPE_CHECKING:
    from allswell.agent.spec import AgentSpec
    from allswell.inbox.coverage import Coverage
    from allswell.outbox.courier import BeforeSending
    from allswell.protocols.destination import Destination
    from allswell.runtime.scope import Scope
    from allswell.runtime.work import Verdict, Work
    from allswell.store.rows import EffectRow, ItemRow, RunRow, TaskRow
    from allswell.store.transaction import Transaction


class Mode(ABC):
    own_tools: ClassVar[Collection[str]]
    """Names that the owner's tools cannot have."""
    most_items: ClassVar[int] = 0
    tells_coverage: ClassVar[bool] = False
    """Its messages say what was read and what was not, so a slot that has sent one is not tried again."""
    resumes_failed_tasks: ClassVar[bool] = False
    can_be_answered: ClassVar[bool] = False
    is_aside: ClassVar[bool] = False
    """Its runs read no source and are not tried again, and how they end says nothing of the agent's health."""

    def take_pending(
        self, scope: Scope, tx: Transaction, run: RunRow, down: Sequence[tuple[str, str]], asleep: Sequence[str] = ()
    ) -> tuple[list[ItemRow], int]:
        """The items for this run, and how many more wait. Those of targets that are `down` could not be checked."""
        most = min(self.most_items, scope.agent.limits.items or self.most_items)
        pending, total = inbox.pending(tx, scope.agent.name, most, but=down, asleep=asleep)
        return pending, total - len(pending)

    @abstractmethod
    async def work_on(self, work: Work, coverage: Coverage | None) -> Verdict:
        """An agent with sources has a `coverage`, with something pending."""

    def take_up(self, tx: Transaction, run: RunRow, tasks: Sequence[TaskRow]) -> tuple[RunRow, Sequence[TaskRow]]:
        """Which of a run's open tasks go on."""
        return run, tasks

    def will_resume(self, tx: Transaction, task: TaskRow) -> bool:
        """If not, what it has left in the outbox is carried without it."""
        if task.closed or not self.most_items:
            return not task.closed
        return bool(inbox.still_with(tx, task))

    async def go_on(self, work: Work, tasks: Sequence[TaskRow]) -> Verdict:
        """For tasks that were waiting when the rest of the run's work was finished."""
        return await self.work_on(work, None)

    def queue_urgent(self, scope: Scope, tx: Transaction) -> RunRow | None:
        """Between slots: a run with a message ready to leave, if something that is pending cannot wait."""
        return None

    def destination_of(self, agent: AgentSpec, row: EffectRow) -> Destination | None:
        """The row of record follows the file if its destination has been renamed."""
        first = next(iter(agent.deliver.values()), None) if row.kind in ("edition", "answer", "all_clear") else None
        return None if row.kind == "tool" else agent.deliver.get(row.action) or first

    def check_after_waiting(self, row: EffectRow) -> BeforeSending | None:
        """What decides whether a message that had to wait is still sent."""
        return None
