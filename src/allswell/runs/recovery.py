"""The recover stage: works out what is left to do of a run that was interrupted, is to be retried, or has waited."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from allswell.errors import StoreError
from allswell.inbox import states
from allswell.loop.limits import Meter
from allswell.loop.steps import Stopped
from allswell.outbox import settling
from allswell.runs import retries
from allswell.runtime.mode import Mode
from allswell.runtime.scope import Interrupted, Scope
from allswell.runtime.work import Verdict, Work
from allswell.store import conversations, inbox, outbox, runs, spend
from allswell.store.rows import OPEN, AgentRow, EffectRow, RunRow, TaskRow
from allswell.store.transaction import Transaction

MOST_CRASHES = 3
STOPPED_ON_PURPOSE = -1


@dataclass(frozen=True)
class Plan:
    is_unworked: bool = False
    tasks: Sequence[TaskRow] = ()
    """Waiting tasks that can go on."""
    given_up: Verdict | None = None
    revisions: dict[str, int] = field(default_factory=dict)
    """Of the run's outbox rows, as they were found."""


def is_due(row: EffectRow, now: datetime, at_once: bool) -> bool:
    backing_off = row.state == "maybe_sent" or (row.state == "ready" and row.hold is None)
    return row.next_at is not None and (row.next_at <= now or (at_once and backing_off))


def can_go_on(tx: Transaction, run: RunRow, now: datetime, at_once: bool, retry: bool) -> bool:
    """For the holder of its lock, to whom `running` means that its process is gone."""
    if run.outcome == "running" and conversations.running_before(tx, run):
        return False
    if run.outcome == "running" or (retry and _retry_is_due(run, now, at_once)):
        return True
    return any(is_due(row, now, at_once) for row in outbox.of_run(tx, run.pk))


def _retry_is_due(run: RunRow, now: datetime, at_once: bool) -> bool:
    return run.retry_at is not None and (at_once or run.retry_at <= now)


def begin(scope: Scope, mode: Mode, run: RunRow, at_once: bool) -> tuple[Work, Plan]:
    return Work(scope, mode, run, Meter(scope.agent, run, scope.runtime.clock, spend.Spent()), at_once), Plan(True)


def take_up(scope: Scope, mode: Mode, run: RunRow, at_once: bool, retry: bool) -> tuple[Work, Plan]:
    with scope.lock.write() as tx:
        run, plan = _plan(scope, mode, tx, tx.one(RunRow, run.pk), at_once, retry)
        run = tx.change(run, outcome="running", ended_at=None)
        meter = Meter(scope.agent, run, scope.runtime.clock, spend.of_runs(tx, [run.pk])[run.pk])
    return Work(scope, mode, run, meter, at_once), plan


@contextlib.asynccontextmanager
async def apart_from_other_suspects(scope: Scope, run: RunRow) -> AsyncIterator[None]:
    """A crash takes all runs of the process with it. Those that it took twice go one at a time, so one is blamed."""
    runtime, is_suspect = scope.runtime, run.outcome == "running" and run.crashes > 0
    while is_suspect and runtime.tries_a_suspect:
        runtime.at_safe_step()
        await runtime.clock.sleep(1)
    runtime.tries_a_suspect |= is_suspect
    try:
        yield
    finally:
        runtime.tries_a_suspect &= not is_suspect


@contextlib.contextmanager
def noting_a_stop(work: Work) -> Iterator[None]:
    """So that whoever takes the run up does not count a shutdown as a crash."""
    try:
        yield
    except (Interrupted, asyncio.CancelledError):
        with contextlib.suppress(StoreError), work.scope.lock.write() as tx:
            tx.change(work.run, progress=STOPPED_ON_PURPOSE, seconds=work.meter.seconds)
        raise


def _plan(scope: Scope, mode: Mode, tx: Transaction, run: RunRow, at_once: bool, retry: bool) -> tuple[RunRow, Plan]:
    now, progress, interrupted = scope.now(), runs.progress(tx, run.pk), run.outcome == "running"
    crashed = interrupted and run.progress != STOPPED_ON_PURPOSE
    crashes = (run.crashes * (progress == run.progress) + 1) if crashed else 0
    run, rows = tx.change(run, crashes=crashes, progress=progress), outbox.of_run(tx, run.pk)
    revisions = {row.id: row.revision for row in rows}
    if crashed:
        scope.runtime.log(tx, run.agent, run.id, "recovered", crashes=crashes)
    if interrupted and run.dry_run and not run.named:
        return run, Plan(given_up=Verdict("failed", ["interrupted; nobody is there to see the rest of a dry run"]))
    if crashes >= MOST_CRASHES:
        detail = f"its process died {MOST_CRASHES} times in a row at the same point"
        return run, Plan(given_up=_give_up(scope, mode, run, detail), revisions=revisions)
    died_at_once = crashed and not progress and run.own_outcome == "running"
    if died_at_once and retries.after_a_crash(scope, tx.get(AgentRow, run.agent), run):
        return run, Plan(given_up=_give_up(scope, mode, run, "its process died again"), revisions=revisions)
    if retry and _retry_is_due(run, now, at_once):
        run = tx.change(run, own_outcome="running", retry_at=None, retries=run.retries + 1, seconds=0)
    due = {row.task for row in rows if is_due(row, now, at_once)}
    waiting = [task for task in runs.tasks_of(tx, run.pk) if not task.closed and (interrupted or task.pk in due)]
    for task in (task for task in waiting if task.pk in due):
        _mend_if_stranded(scope, mode, tx, run, task)
    run, tasks = mode.take_up(tx, run, waiting)
    return run, Plan(run.own_outcome == "running", tasks, revisions=revisions)


def _mend_if_stranded(scope: Scope, mode: Mode, tx: Transaction, run: RunRow, task: TaskRow) -> None:
    """A task is resumed through the items that it holds, and this one, whose row is due, may hold none."""
    if not mode.will_resume(tx, task):
        settling.withdraw_unsent(scope, tx, task, "its item was changed, settled or parked meanwhile")
    elif mode.most_items and run.own_outcome != "running":
        # A crash came between the row and the hold, and the run then ended without the task.
        states.task_waits(tx, [row for row in inbox.by_pk(tx, task.items) if row.state == "pending"])


def release_the_forgotten(tx: Transaction, run: RunRow, rows: Sequence[EffectRow]) -> None:
    """Only a row brings a held task back. One whose rows ended before a crash, and was then not reached, has none."""
    ended = {row.task for row in rows if row.task} - {row.task for row in rows if row.next_at or row.state in OPEN}
    for task in runs.tasks_of(tx, run.pk) if ended else ():
        if task.pk in ended and not task.closed:
            held = [row for row in inbox.still_with(tx, task) if row.state == "held" and row.task == task.pk]
            states.released(tx, held, reason="its task was interrupted")


def _give_up(scope: Scope, mode: Mode, run: RunRow, detail: str) -> Verdict:
    """Whatever kills the process may be in this run's items, so they take the blame."""
    verdict = Verdict.stopped_by(Stopped(outcome="failed", detail=detail, reason="crash"))

    def commit(tx: Transaction) -> None:
        for task in runs.tasks_of(tx, run.pk):
            if task.closed or any(row.state in OPEN for row in outbox.of_task(tx, task.pk)):
                continue
            states.failed(scope, tx, inbox.still_with(tx, task), detail, run.pk)
            if not mode.resumes_failed_tasks:
                settling.close_task(scope, tx, task, detail)

    verdict.commit = commit
    return verdict
