"""`each`, as the stages of a run see it."""

from collections.abc import Sequence
from dataclasses import replace

from allswell.agent.spec import AgentSpec
from allswell.inbox import states
from allswell.inbox.coverage import Coverage
from allswell.protocols.destination import Destination
from allswell.runtime.mode import Mode
from allswell.runtime.work import Verdict, Work
from allswell.store import inbox, outbox
from allswell.store.rows import OPEN, EffectRow, ItemRow, RunRow, TaskRow
from allswell.store.transaction import Transaction


class Each(Mode):
    own_tools = ("send", "nothing_to_do", "needs_person")
    most_items = 500
    resumes_failed_tasks = True

    async def work_on(self, work: Work, coverage: Coverage | None) -> Verdict:
        from allswell.modes.each.work import work_on

        assert coverage
        if work.run.dry_run or not any(row.unsure for row in coverage.pending):
            return await work_on(work, coverage)
        parked = _park_the_unsure(work, coverage.pending)
        verdict = await work_on(work, replace(coverage, pending=[r for r in coverage.pending if r.pk not in parked]))
        if parked:
            verdict.add("partial", f"parked {len(parked)} that may have been handled before the restore")
        return verdict

    def take_up(self, tx: Transaction, run: RunRow, tasks: Sequence[TaskRow]) -> tuple[RunRow, Sequence[TaskRow]]:
        if run.outcome != "running":
            # Other items may have used the run's time up, and an approved draft must not wait for that.
            run = tx.change(run, seconds=0)
        return run, [task for task in tasks if any(row.state == "held" for row in inbox.by_pk(tx, task.items))]

    async def go_on(self, work: Work, tasks: Sequence[TaskRow]) -> Verdict:
        from allswell.modes.each.work import go_on

        return await go_on(work, tasks)

    def destination_of(self, agent: AgentSpec, row: EffectRow) -> Destination | None:
        """Its destinations may be strangers, so the all-clear goes to the owner."""
        return agent.alerts if row.kind == "all_clear" else super().destination_of(agent, row)


def _park_the_unsure(work: Work, pending: Sequence[ItemRow]) -> set[int]:
    """One with an open outbox row goes on, since a person is asked about that row and each one after it."""
    with work.scope.lock.write() as tx:
        unsure = [row for row in pending if row.unsure]
        rows = [row for row in unsure if not any(each.state in OPEN for each in outbox.of_task(tx, row.task or 0))]
        states.parked(work.scope, tx, rows, "it may have been handled before the state was restored", work.run.pk)
    return {row.pk for row in rows}
