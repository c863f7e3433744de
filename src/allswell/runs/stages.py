"""One run, under its lock, in order. Starting it and carrying it on are the same call."""

from allswell import modes
from allswell.errors import StoreError
from allswell.inbox import renaming
from allswell.inbox.gate import gate
from allswell.outbox import delivery
from allswell.runs import ending, recovery, retries
from allswell.runtime.scope import Scope
from allswell.runtime.work import Verdict
from allswell.store.rows import AgentRow, RunRow


async def execute(
    scope: Scope, run: RunRow, *, at_once: bool = False, retry: bool = True, is_new: bool = False
) -> RunRow:
    """Take the run as far as it can go.

    `at_once` is for a person who asks, and skips back-offs. Without `retry`, work that failed is not done again.
    """
    # Trigger: `run` is the row of a slot, an event or a person's request.
    # Load: `scope.agent` is the file as it is now.
    mode = modes.of(scope.agent, run)
    state = _stored(scope) if scope.agent.sources else None
    renaming.catch_up(scope, state)

    # Recover: what is left to do, if the run has been here before.
    work, plan = (
        recovery.begin(scope, mode, run, at_once) if is_new else recovery.take_up(scope, mode, run, at_once, retry)
    )
    scope.progress(run, "run_started", trigger=run.trigger)

    with recovery.noting_a_stop(work):
        verdict, coverage = plan.given_up, None
        try:
            if is_new and (rest := retries.resting(scope, state, run)):
                verdict = rest
            elif plan.is_unworked:
                # Gate: plain code reads the sources into the inbox.
                coverage = await gate(work) if scope.agent.sources and not mode.is_aside else None
                # Loop: only if there is work, and the model is not being left alone.
                if coverage and not coverage.pending:
                    verdict = Verdict("idle")
                else:
                    verdict = retries.in_force(work, coverage) or await mode.work_on(work, coverage)
            elif plan.tasks:
                verdict = await mode.go_on(work, plan.tasks)
        except StoreError:
            raise
        except Exception as error:
            verdict = Verdict.of_error(error)

        # Outbox: the work's effects become rows in one commit, and then leave.
        if ended := ending.commit(work, plan, verdict, coverage):
            return ended
        if not plan.given_up:
            await delivery.deliver(work, waited=plan.revisions)

        # Settle: each receipt has settled its items. The run's outcome follows from its work and its rows.
        return ending.settle(work, plan, coverage)


def _stored(scope: Scope) -> AgentRow | None:
    with scope.database.read() as tx:
        return tx.get(AgentRow, scope.agent.name)
