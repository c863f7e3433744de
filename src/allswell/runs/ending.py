"""The two commits that end a run: one when its work is finished, one when its outbox has been tried."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from allswell.alerts import notices, watch
from allswell.errors import StoreError
from allswell.inbox.coverage import Coverage
from allswell.modes import all_clear
from allswell.outcomes import is_trouble
from allswell.runs import retries
from allswell.runs.recovery import Plan, release_the_forgotten
from allswell.runtime import record
from allswell.runtime.incidents import Incidents, key_of, of_tool
from allswell.runtime.scope import Scope
from allswell.runtime.work import Verdict, Work
from allswell.store import outbox
from allswell.store.rows import AgentRow, EffectRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import fingerprint

STALLED_ROWS_WAIT = timedelta(minutes=5)
MOST_DETAILS = 8


def commit(work: Work, plan: Plan, verdict: Verdict | None, coverage: Coverage | None) -> RunRow | None:
    """Returns the run if that has ended it, because there is nothing to send."""

    def attempt(verdict: Verdict | None) -> RunRow | None:
        with work.scope.lock.write() as tx:
            if verdict:
                _finish_work(work, tx, verdict, coverage)
            rows = outbox.of_run(tx, work.run.pk)
            has_to_send = any(row.next_at or row.state == "maybe_sent" for row in rows)
            return None if has_to_send else _conclude(work, tx, rows, plan.revisions, coverage)

    try:
        return attempt(verdict)
    except StoreError:
        raise
    except Exception as error:  # Such as a destination that cannot render the message.
        return attempt(Verdict.of_error(error))


def settle(work: Work, plan: Plan, coverage: Coverage | None) -> RunRow:
    with work.scope.lock.write() as tx:
        return _conclude(work, tx, outbox.of_run(tx, work.run.pk), plan.revisions, coverage)


def _finish_work(work: Work, tx: Transaction, verdict: Verdict, coverage: Coverage | None) -> None:
    """All that the work decided commits at once. From here on a crash costs no model call."""
    scope, run = work.scope, work.run
    if retries.has_webhook(scope.agent):
        # An event that arrives locks the agent and then its cursor and items. The other order would deadlock.
        tx.get(AgentRow, scope.agent.name, lock=True)
    if verdict.commit:
        verdict.commit(tx)
    if coverage:
        verdict.add(coverage.outcome, *coverage.what_was_not(scope.words))
        # The first edition will say it too. The idle runs until then need not.
        is_new = any(read.cursor.first_at >= run.started_at for read in coverage.unannounced)
        if is_new or coverage.pending or run.trigger == "manual" or not work.mode.tells_coverage:
            verdict.add(coverage.outcome, *coverage.first_run(scope.words))
    elif scope.agent.sources and not work.mode.is_aside and is_trouble(run.own_outcome):
        verdict.add(run.own_outcome, run.own_detail)  # One task going on does not mend what the others met.
    if run.dry_run:
        _show_dry_run(work, tx, verdict, coverage)
    retry_at = None if run.dry_run or work.mode.is_aside else _follow_up(work, tx, verdict, coverage)
    tx.change(
        run,
        own_outcome="done" if verdict.acted and not is_trouble(verdict.outcome) else verdict.outcome,
        own_detail="; ".join(detail.rstrip(".") for detail in verdict.details[:MOST_DETAILS]),
        text=verdict.text or run.text,
        seconds=work.meter.seconds,
        retry_at=retry_at,
    )


def _conclude(
    work: Work, tx: Transaction, rows: Sequence[EffectRow], found_as: Mapping[str, int], coverage: Coverage | None
) -> RunRow:
    """`found_as` has the revision of each row that was already there when the run was taken up."""
    scope, now = work.scope, work.scope.now()
    for row in rows:
        # Its task could not even be resumed, say for a missing tool. Without this it would be due without pause.
        if row.next_at and row.next_at <= work.meter.began and row.revision == found_as.get(row.id):
            with contextlib.suppress(outbox.Overtaken):
                outbox.change(tx, row, next_at=now + STALLED_ROWS_WAIT)
    run = record.conclude(tx, tx.one(RunRow, work.run.pk), now, rows)
    if not run.dry_run:
        incidents = Incidents(scope.runtime, tx, run.agent)
        watch.the_outbox(scope, tx, incidents, outbox.still_open(tx, run.agent))
        if rows:
            release_the_forgotten(tx, run, rows)
            retries.wake_for_returned(scope, tx)
        watch.the_spend(scope, tx, incidents, run, work.meter.has_spent)
        if coverage and any(_reached_alerts(scope, row) for row in rows if row.id not in found_as):
            named = [key_of("source", read.key) for read in coverage.reads if read.error]
            named += [key_of("loss", fingerprint(loss)) for read in coverage.reads for loss in read.losses(scope.words)]
            named += [key_of("run", of_tool(name)) for name in work.failed_tools.values()]
            notices.count_as_told(scope, tx, [*named, key_of("run", "partial")])
    if run.outcome == "idle":
        # A heartbeat has hundreds of these a day, and the run's own row is record enough.
        tx.after_commit.append(lambda: scope.progress(run, "run", outcome=run.outcome, detail=run.detail))
    else:
        scope.runtime.log(tx, run.agent, run.id, "run", outcome=run.outcome, detail=run.detail)
    return run


def _show_dry_run(work: Work, tx: Transaction, verdict: Verdict, coverage: Coverage | None) -> None:
    if coverage:
        tx.change(work.run, sources=coverage.by_source({}))  # The gate's transaction was rolled back.
    verdict.acted |= bool(work.not_done)
    not_done = [f"Not done in a dry run: {effect}" for effect in work.not_done]
    verdict.text = "\n\n".join(filter(None, [verdict.text, *not_done]))


def _follow_up(work: Work, tx: Transaction, verdict: Verdict, coverage: Coverage | None) -> datetime | None:
    """What the owner must hear and what must happen next. Returns when this same run is to be retried."""
    scope, run, agent = work.scope, work.run, work.scope.agent
    has_rows = bool(outbox.of_run(tx, run.pk))
    if coverage:
        is_clear = _count_earlier_runs(scope, tx, run, verdict) and not has_rows
        if is_clear and run.slot and agent.on_quiet == "say":
            all_clear.say(work, tx, coverage, verdict)
        elif not work.mode.tells_coverage or (is_clear and run.trigger == "manual"):
            for read in coverage.unannounced:
                tx.change(read.cursor, announced=True)  # The run's detail has said so.
    retry_at = retries.retry_at(scope, run, verdict, coverage, has_spoken=has_rows and work.mode.tells_coverage)
    if agent.sources:
        retries.plan_next(scope, tx, verdict, coverage)
    proves_health = coverage.outcome != "failed" if coverage else not agent.sources and verdict.outcome == "done"
    has_worked = not coverage or bool(coverage.pending)
    untold = replace(verdict, troubles=[each for each in verdict.troubles if each.detail not in work.failed_tools])
    watch.the_run(scope, tx, untold, retry_at, proves_health and not work.failed_tools, has_worked)
    return retry_at


def _count_earlier_runs(scope: Scope, tx: Transaction, run: RunRow, verdict: Verdict) -> bool:
    """A run is not idle while an earlier message is stuck, nor when it has just got one through.

    Returns whether all is well and nothing has been said.
    """
    all_clear.withdraw_stale(scope, tx, run)
    earlier = [row for row in outbox.still_open(tx, run.agent) if row.kind != "notice" and row.run != run.pk]
    # A draft that the reader asked for may wait for days, and says nothing of the editions.
    earlier = [row for row in earlier if tx.one(RunRow, row.run).trigger != "reply"]
    for row in earlier:
        # What a person let go while this run was at work has not failed: it is next in line.
        is_untried = row.state == "ready" and row.hold is None and not (row.error or row.attempts)
        standing = None if is_untried and row.next_at and row.next_at >= run.started_at else record.standing(row)
        if standing and (is_trouble(standing[0]) or run.trigger == "manual"):
            verdict.add(*standing)
    if scope.delivered:
        verdict.acted, verdict.text = True, verdict.text or scope.delivered[-1]
        verdict.add("done", "delivered what an earlier run had saved")
    return not (is_trouble(verdict.outcome) or verdict.acted or earlier)


def _reached_alerts(scope: Scope, row: EffectRow) -> bool:
    """Whether this is an edition or an all-clear, coverage line and all, in the place where notices go."""
    is_there = scope.agent.deliver.get(row.action) is scope.agent.alerts
    return is_there and row.kind in ("edition", "copy", "all_clear") and row.state == "confirmed"
