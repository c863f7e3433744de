"""Under an agent's lock: which of its runs go on, and whether a new one begins."""

from datetime import datetime

from allswell.alerts import watch
from allswell.alerts.ping import ping
from allswell.modes import all_clear
from allswell.runs import recovery, slots
from allswell.runs.stages import execute
from allswell.runtime.incidents import Incidents
from allswell.runtime.scope import Scope, agent_lock, lock_of
from allswell.store import outbox, runs
from allswell.store.rows import AgentRow, RunRow, Trigger


async def wake(scope: Scope, by_hand: RunRow | None = None) -> list[RunRow]:
    """First finish what earlier runs left open, then do at most one run's new work."""
    agent, at_once, done = scope.agent, by_hand is not None, list[RunRow]()
    with scope.database.read() as tx:
        state = tx.one(AgentRow, agent.name)
        paused = state.paused and not by_hand
        own = [run for run in runs.unfinished(tx, agent.name) if lock_of(run) == agent_lock(agent.name) and not paused]
    interrupted = next((run for run in own if run.outcome == run.own_outcome == "running"), None)
    retrying = [run for run in own if run.retry_at]
    if has_new_slot := bool(own and state.next_slot and state.next_slot <= scope.now()):
        with scope.lock.write() as tx:
            all_clear.withdraw_stale(scope, tx, None)
    for run in own:
        if run is not interrupted and (row := await go_on(scope, run, at_once, retry=False)):
            done.append(row)

    with scope.lock.write() as tx:
        state, now = tx.one(AgentRow, agent.name, lock=True), scope.now()
        instead = "the agent was paused" if paused else f"merged into run {interrupted.id}" if interrupted else None
        # A resumed task answers for its old period, so a later slot cannot merge into it, and stays due.
        slots_wait = by_hand or (interrupted and not agent.sources)
        new = None if slots_wait else slots.take_due(scope, tx, state, instead)
        if by_hand and not interrupted:
            new = tx.add(by_hand)
        elif not (new or interrupted or paused) and state.wake_at and state.wake_at <= now:
            trigger: Trigger = "manual" if state.wake_at == state.asked_at else "event"
            new = tx.add(RunRow(id=scope.runtime.new_id(), agent=agent.name, trigger=trigger, started_at=now))
        if new:
            tx.change(state, wake_at=None)
            for run in retrying:
                tx.change(run, retry_at=None)  # The new run has its items, or its period.
    chosen = new or interrupted or next((run for run in retrying if run.retry_at and run.retry_at <= now), None)
    if chosen:
        await ping(agent, "start")
        done.append(await _see_through(scope, chosen, at_once, is_new=chosen is new))
    elif has_new_slot:
        # No run has ended since, so the owner would go on being reminded of an all-clear that no longer waits.
        with scope.lock.write() as tx:
            watch.the_outbox(scope, tx, Incidents(scope.runtime, tx, agent.name), outbox.still_open(tx, agent.name))
    return done


async def go_on(scope: Scope, run: RunRow, at_once: bool, retry: bool = True) -> RunRow | None:
    with scope.database.read() as tx:
        run = tx.one(RunRow, run.pk)
        if not recovery.can_go_on(tx, run, scope.now(), at_once, retry):
            return None
    return await _see_through(scope, run, at_once, retry=retry)


async def _see_through(scope: Scope, run: RunRow, at_once: bool, *, retry: bool = True, is_new: bool = False) -> RunRow:
    began = scope.now()
    async with recovery.apart_from_other_suspects(scope, run):
        run = await execute(scope, run, at_once=at_once, retry=retry, is_new=is_new)
    # What a person approved meanwhile has not failed, so neither the ping nor the exit code may say that it has.
    if run.outcome == "undelivered" and _has_just_been_approved(scope, run, began):
        return await go_on(scope, run, at_once=False, retry=False) or run
    return run


def _has_just_been_approved(scope: Scope, run: RunRow, since: datetime) -> bool:
    with scope.database.read() as tx:
        untried = [row for row in outbox.of_run(tx, run.pk) if row.state == "ready" and not row.attempts]
    return any(row.decided_at and row.decided_at >= since for row in untried)
