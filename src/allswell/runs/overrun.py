"""A run whose process lives and keeps its lock, but gets nowhere. Taking it over would not stop that process."""

from datetime import datetime, timedelta

from allswell.agent.spec import AgentSpec
from allswell.errors import AllswellError
from allswell.runtime.scope import Runtime, agent_lock, lock_of
from allswell.store import reports, runs
from allswell.store.rows import LockRow, ProcessRow, RunRow
from allswell.store.transaction import Transaction

GRACE = timedelta(minutes=10)
"""How late something may be before it counts as overdue. It allows for a `tick` every few minutes."""


class Overrun(AllswellError):
    pass


def stuck_since(tx: Transaction, agent: AgentSpec, run: RunRow, now: datetime) -> datetime | None:
    # A run that waited or was retried has no record of when it went on, so this counts from its last sign of life.
    allowed = _allowed(agent) + (agent.retry_for if run.retries else timedelta())
    if now - run.started_at <= allowed or now - (last := reports.last_sign_of_life(tx, run)) <= allowed:
        return None
    return last


def refuse_to_wait_longer(runtime: Runtime, agent: AgentSpec) -> None:
    """For whoever finds work due and the agent locked. Waiting in silence is right only for so long."""
    now, name = runtime.clock.now(), agent_lock(agent.name)
    with runtime.database.read() as tx:
        lock = tx.get(LockRow, name)
        holder = lock and tx.get(ProcessRow, lock.process)
        own = [run for run in runs.unfinished(tx, agent.name) if run.outcome == "running" and lock_of(run) == name]
        is_old = bool(lock and lock.taken_at and now - lock.taken_at > _allowed(agent))
        is_stuck = is_old and all(stuck_since(tx, agent, run, now) for run in own)
    if holder and is_stuck:
        raise Overrun(
            f"process {holder.pid} on {holder.host} has held the agent far past its time limit, so nothing runs; "
            "stop that process"
        )


def _allowed(agent: AgentSpec) -> timedelta:
    waits = any(source.reads_ahead for source in agent.sources.values())
    return 2 * agent.limits.time + GRACE + (agent.limits.waiting if waits else timedelta())
