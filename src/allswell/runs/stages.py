"""One run, under its lock: gate, loop, outbox, settle. Starting it and carrying it on are the same call."""

import asyncio
import contextlib
from datetime import timedelta

from allswell.errors import StoreError, Unreadable, describe
from allswell.loop.limits import Meter
from allswell.loop.steps import Stopped
from allswell.outcomes import is_trouble
from allswell.runs import all_clear, delivery, notices, record, recovery, setbacks, watch
from allswell.runs.coverage import Coverage, loss_key
from allswell.runs.gate import gate
from allswell.runs.incidents import Incidents
from allswell.runs.runtime import Interrupted, Scope
from allswell.runs.work import Verdict, Work
from allswell.store import outbox, spend
from allswell.store.rows import EffectRow, RunRow
from allswell.store.transaction import Transaction

STALLED_ROWS_WAIT = timedelta(minutes=5)


async def execute(
    scope: Scope, run: RunRow, *, at_once: bool = False, retry: bool = True, is_new: bool = False
) -> RunRow:
    """Take the run as far as it can go.

    `at_once` is for a person who asks, and skips back-offs. Without `retry`, work that failed is not done again.
    """
    plan = recovery.Plan(run) if is_new else recovery.take_up(scope, run, at_once, retry)
    run = plan.run
    with scope.database.read() as tx:
        spent = spend.Spent() if is_new else spend.of_runs(tx, [run.pk])[run.pk]
    work = Work(scope, run, Meter(scope.agent, run, scope.runtime.clock, spent), at_once)
    scope.progress(run, "run_started", trigger=run.trigger)
    try:
        verdict, coverage = await _work(work, plan)
        with scope.lock.write() as tx:
            run = _finish_work(work, tx, verdict, coverage) if verdict else run
            rows = outbox.of_run(tx, run.pk)
            if not any(row.next_at or row.state == "maybe_sent" for row in rows):
                return _conclude(work, tx, plan, rows, coverage)
        if not plan.given_up:
            await delivery.deliver(scope, run, at_once=at_once, waited=plan.revisions)
        with scope.lock.write() as tx:
            return _conclude(work, tx, plan, outbox.of_run(tx, run.pk), coverage)
    except (Interrupted, asyncio.CancelledError):
        with contextlib.suppress(StoreError), scope.lock.write() as tx:
            tx.change(run, progress=recovery.STOPPED_ON_PURPOSE, seconds=work.meter.seconds)
        raise


async def _work(work: Work, plan: recovery.Plan) -> tuple[Verdict | None, Coverage | None]:
    """The modes are imported only now: an agent with nothing to do loads neither the loop nor a model's SDK."""
    scope, mode, coverage = work.scope, work.scope.agent.mode, None
    if plan.given_up or not (plan.is_unworked or plan.tasks):
        return plan.given_up, None
    try:
        if mode == "task":
            from allswell.runs import answer

            return await answer.work_on(work), None
        if mode == "each" and not plan.is_unworked:
            from allswell.runs import each

            return await each.go_on(work, plan.tasks), None
        coverage = await gate(scope, work.run)
        if not coverage.pending:
            return Verdict("idle"), coverage
        if stopped := setbacks.in_force(scope, work.run, coverage):
            return _stopped_by(stopped), coverage
        from allswell.runs import each
        from allswell.runs.digest import work as digest

        return await (each if mode == "each" else digest).work_on(work, coverage), coverage
    except StoreError:
        raise
    except Exception as error:
        passing = isinstance(error, Unreadable) and error.passing
        stopped = Stopped(outcome="failed", detail=describe(error), reason="outage" if passing else "account")
        return _stopped_by(stopped), coverage


def _stopped_by(stopped: Stopped) -> Verdict:
    verdict = Verdict(stopped.outcome)
    verdict.trouble(stopped)
    return verdict


def _finish_work(work: Work, tx: Transaction, verdict: Verdict, coverage: Coverage | None) -> RunRow:
    """All that the work decided commits at once. From here on a crash costs no model call."""
    scope, run, agent = work.scope, work.run, work.scope.agent
    if verdict.commit:
        verdict.commit(tx)
    if coverage:
        verdict.add(coverage.outcome, *coverage.what_was_not(scope.words), *coverage.first_run(scope.words))
        if run.dry_run:
            run = tx.change(run, sources=coverage.by_source({}))
    elif agent.mode == "each" and is_trouble(run.own_outcome):
        verdict.add(run.own_outcome, run.own_detail)  # One task going on does not mend what the others met.
    retry_at = None
    if run.dry_run:
        verdict.acted |= bool(work.not_done)
        verdict.text = "\n\n".join(
            filter(None, [verdict.text, *(f"Not done in a dry run: {e}" for e in work.not_done)])
        )
    else:
        has_rows = bool(outbox.of_run(tx, run.pk))
        if coverage:
            _count_earlier_runs(scope, tx, run, verdict, coverage, has_rows)
        retry_at = setbacks.retry_at(scope, run, verdict, coverage, has_spoken=has_rows and agent.mode == "digest")
        if agent.sources:
            setbacks.plan_next(scope, tx, verdict, coverage)
        proves_health = coverage.outcome != "failed" if coverage else agent.mode == "task" and verdict.outcome == "done"
        watch.the_run(scope, Incidents(scope.runtime, tx, agent.name), verdict, retry_at, proves_health)
    outcome = "done" if verdict.acted and not is_trouble(verdict.outcome) else verdict.outcome
    detail = "; ".join(detail.rstrip(".") for detail in verdict.details[:8])
    values = {"text": verdict.text or run.text, "seconds": work.meter.seconds, "retry_at": retry_at}
    return tx.change(run, own_outcome=outcome, own_detail=detail, **values)


def _count_earlier_runs(
    scope: Scope, tx: Transaction, run: RunRow, verdict: Verdict, coverage: Coverage, has_rows: bool
) -> None:
    """A run is not idle or quiet while an earlier message is stuck, nor when it has just got one through."""
    agent = scope.agent
    all_clear.withdraw_stale(scope, tx, run)
    earlier = [row for row in outbox.still_open(tx, agent.name) if row.kind != "notice" and row.run != run.pk]
    for row in earlier:
        standing = record.standing(row)
        if standing and (is_trouble(standing[0]) or run.trigger == "manual"):
            verdict.add(*standing)
    if scope.delivered:
        verdict.acted, verdict.text = True, verdict.text or scope.delivered[-1]
        verdict.add("done", "delivered what an earlier run had saved")
    is_clear = not (is_trouble(verdict.outcome) or verdict.acted or has_rows or earlier)
    if is_clear and run.slot and agent.on_quiet == "say":
        all_clear.say(scope, tx, run, coverage, verdict)
    elif agent.mode == "each" or (is_clear and run.trigger == "manual"):
        for read in coverage.unannounced:
            tx.change(read.cursor, announced=True)  # The run's detail has said so.


def _conclude(
    work: Work, tx: Transaction, plan: recovery.Plan, rows: list[EffectRow], coverage: Coverage | None
) -> RunRow:
    scope, now = work.scope, work.scope.now()
    for row in rows:
        # Its task could not even be resumed, say for a missing tool. Without this it would be due without pause.
        if row.next_at and row.next_at <= work.meter.began and row.revision == plan.revisions.get(row.id):
            with contextlib.suppress(outbox.Overtaken):
                outbox.move(tx, row, next_at=now + STALLED_ROWS_WAIT)
    run = record.conclude(tx, tx.one(RunRow, work.run.pk), now, rows)
    if not run.dry_run:
        incidents = Incidents(scope.runtime, tx, run.agent)
        watch.the_outbox(scope, incidents, outbox.still_open(tx, run.agent))
        watch.the_spend(scope, tx, incidents, run, work.meter.has_spent)
        if coverage and any(_reached_alerts(scope, row) for row in rows if row.id not in plan.revisions):
            named = [f"source:{read.key}" for read in coverage.reads if read.error]
            named += [loss_key(loss) for read in coverage.reads for loss in read.losses(scope.words)]
            notices.count_as_told(scope, tx, [*named, "run:partial"])
    if run.outcome == "idle":
        tx.after_commit.append(lambda: scope.progress(run, "run", outcome=run.outcome, detail=run.detail))
    else:
        scope.runtime.log(tx, run.agent, run.id, "run", outcome=run.outcome, detail=run.detail)
    return run


def _reached_alerts(scope: Scope, row: EffectRow) -> bool:
    """Whether this is an edition, coverage line and all, in the place where notices go."""
    is_there = scope.agent.deliver.get(row.action) is scope.agent.alerts
    return is_there and row.kind in ("edition", "copy") and row.state == "confirmed"
