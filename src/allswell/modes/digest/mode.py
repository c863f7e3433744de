"""The digest, as the stages of a run see it."""

from collections.abc import Sequence

from allswell.inbox import quieting, reminders, states
from allswell.inbox.coverage import Coverage
from allswell.outbox.courier import BeforeSending
from allswell.runtime.mode import Mode
from allswell.runtime.scope import Scope
from allswell.runtime.work import Verdict, Work
from allswell.store import inbox, runs
from allswell.store.rows import EffectRow, ItemRow, RunRow, TaskRow
from allswell.store.transaction import Transaction


class Digest(Mode):
    own_tools = ("report",)
    most_items = 10_000
    tells_coverage = True
    can_be_answered = True

    def take_pending(
        self, scope: Scope, tx: Transaction, run: RunRow, down: Sequence[tuple[str, str]], asleep: Sequence[str] = ()
    ) -> tuple[list[ItemRow], int]:
        reminders.bring_back(scope, tx)
        asleep = quieting.apply(scope, tx, run.pk)
        pending, backlog = super().take_pending(scope, tx, run, down, asleep)
        # A task that has begun goes on even if its source is down: it may hold an action that a person has approved.
        begun = [pk for task in runs.tasks_of(tx, run.pk) if not task.closed for pk in task.items] if down else []
        stuck = [row for row in inbox.by_pk(tx, begun) if row.state == "pending" and (row.source, row.target) in down]
        return pending + stuck, backlog

    async def work_on(self, work: Work, coverage: Coverage | None) -> Verdict:
        from allswell.modes.digest.work import work_on

        assert coverage
        return await work_on(work, coverage)

    def take_up(self, tx: Transaction, run: RunRow, tasks: Sequence[TaskRow]) -> tuple[RunRow, Sequence[TaskRow]]:
        """A task goes on by doing the run's work again, in which its journal is picked up."""
        held = [row for task in tasks for row in inbox.still_with(tx, task) if row.state == "held"]
        states.released(tx, held, task=None)
        return tx.change(run, own_outcome="running") if held else run, ()

    def queue_urgent(self, scope: Scope, tx: Transaction) -> RunRow | None:
        from allswell.modes.digest import urgent

        return urgent.queue(scope, tx)

    def check_after_waiting(self, row: EffectRow) -> BeforeSending | None:
        from allswell.modes.digest.checking import check_again

        return check_again if row.kind == "edition" else None
