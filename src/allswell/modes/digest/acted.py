"""What a digest's tools have already done, so that items which are offered again do not make them act again."""

from collections.abc import Sequence

from allswell.runtime.work import Work
from allswell.store import inbox, outbox
from allswell.store.rows import OPEN, EffectRow, ItemRow, TaskRow
from allswell.store.transaction import Transaction


def take_over(work: Work, news: Sequence[ItemRow]) -> None:
    """A task that has acted, or is about to, keeps its items: this run goes on with its journal."""
    if work.run.dry_run or not work.scope.agent.tools:
        return
    pending = {row.pk for row in news}
    with work.scope.lock.write() as tx:
        for task in reversed(_calls_by_task(tx, work, news, or_about_to=True)):
            if not pending.isdisjoint(task_items := (row := tx.one(TaskRow, task)).items):
                pending.difference_update(task_items)
                for effect in outbox.of_task(tx, task):
                    if effect.state in OPEN:
                        outbox.change(tx, effect, run=work.run.pk)
                tx.change(row, run=work.run.pk, closed=False)


def calls_before(work: Work, news: Sequence[ItemRow], batch: Sequence[ItemRow]) -> list[EffectRow]:
    """Those of this run's other tasks, and of earlier ones about the batch's conversations."""
    if work.run.replays or not work.scope.agent.tools:
        return []
    conversations, calls = {row.conversation for row in batch}, []
    with work.scope.database.read() as tx:
        for pk, its_calls in _calls_by_task(tx, work, news).items():
            task = tx.one(TaskRow, pk)
            if task.run == work.run.pk or any(row.conversation in conversations for row in inbox.by_pk(tx, task.items)):
                calls += its_calls
    return calls


def _calls_by_task(
    tx: Transaction, work: Work, rows: Sequence[ItemRow], or_about_to: bool = False
) -> dict[int, list[EffectRow]]:
    """Since the read before the one that found the oldest of these items."""
    calls: dict[int, list[EffectRow]] = {}
    since = min((min(row.after, row.read_at) for row in rows), default=work.run.started_at)
    for call in outbox.writing_calls(tx, work.run.agent, since, or_about_to=or_about_to):
        assert call.task
        calls.setdefault(call.task, []).append(call)
    # The first release could remove a task and keep its row.
    return {task: its_calls for task, its_calls in calls.items() if tx.get(TaskRow, task)}
