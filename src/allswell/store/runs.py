"""Agents, their runs and tasks, and what is due."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import bindparam, exists, func, select, union

from allswell.store.rows import AgentRow, RunRow, StepRow, TaskRow
from allswell.store.tables import agents, incidents, journal, outbox, runs, tasks
from allswell.store.transaction import Transaction

_AGENT, _NOW = bindparam("for_agent", type_=runs.c.agent.type), bindparam("now", type_=runs.c.retry_at.type)
_RUNNING = runs.select().where(runs.c.outcome == "running")
_UNFINISHED = union(
    _RUNNING.where(runs.c.agent == _AGENT),
    # Written so that the planner takes the small partial indexes, not the agent's whole history.
    runs.select().where(runs.c.retry_at.is_not(None), runs.c.agent + "" == _AGENT),
    runs.select().where(
        runs.c.pk.in_(select(outbox.c.run).where(outbox.c.next_at.is_not(None), outbox.c.agent == _AGENT))
    ),
)
_PAUSED = select(agents.c.name).where(agents.c.paused)
_DUE = union(
    select(agents.c.name).where(
        (agents.c.next_slot <= _NOW)
        | (agents.c.read_ahead_at <= _NOW)
        | (agents.c.urgent_at <= _NOW)
        | (~agents.c.paused & ((agents.c.wake_at <= _NOW) | (agents.c.listen_at <= _NOW)))
        | (agents.c.paused & (func.coalesce(agents.c.paused_until, agents.c.mention_pause_at, _NOW) <= _NOW))
    ),
    select(runs.c.agent).where(runs.c.retry_at <= _NOW, runs.c.agent.not_in(_PAUSED)),
    select(outbox.c.agent).where(
        outbox.c.next_at <= _NOW, (outbox.c.kind == "notice") | outbox.c.agent.not_in(_PAUSED)
    ),
    select(incidents.c.agent).where(incidents.c.due_at <= _NOW),
)
_RUNNING_UNPAUSED = _RUNNING.where(runs.c.agent.not_in(_PAUSED))
_TASKS = tasks.select().where(tasks.c.run == bindparam("run")).order_by(tasks.c.pk)
_STEPS = (
    select(*(column for column in journal.c if column.name != "whole"))
    .where(journal.c.task == bindparam("task"))
    .order_by(journal.c.sequence)
)
_PROGRESS = select(func.count()).where(
    journal.c.task.in_(select(tasks.c.pk).where(tasks.c.run == bindparam("run"))),
    (journal.c.kind == "reply") | (journal.c.kind == "result"),
)


def all_agents(tx: Transaction) -> list[AgentRow]:
    return tx.all(AgentRow, agents.select().order_by(agents.c.name))


def agents_due(tx: Transaction, now: datetime) -> set[str]:
    """Those with a slot, a read ahead, an event, a retry, an outbox row, a notice or a pause whose time has come."""
    return {name for (name,) in tx.quick_rows(_DUE, now=now)}


def running(tx: Transaction) -> list[RunRow]:
    """Runs that have not ended, whether or not their process lives. Those of paused agents are left out."""
    return tx.quick_all(RunRow, _RUNNING_UNPAUSED)


def unfinished(tx: Transaction, agent: str) -> list[RunRow]:
    """Running, to be retried, or with an outbox row that a runner must come back to. Oldest first."""
    return sorted(tx.quick_all(RunRow, _UNFINISHED, for_agent=agent), key=lambda run: run.pk)


def find(tx: Transaction, run_id: str, agent: str | None = None) -> list[RunRow]:
    """Callers choose ids, so two agents may have the same one."""
    query = runs.select().where(runs.c.id == run_id)
    return tx.all(RunRow, query if agent is None else query.where(runs.c.agent == agent))


def latest(tx: Transaction, agent: str | None, limit: int) -> list[RunRow]:
    """Newest first."""
    query = runs.select().order_by(runs.c.pk.desc()).limit(limit)
    return tx.all(RunRow, query if agent is None else query.where(runs.c.agent == agent))


def tasks_of(tx: Transaction, run: int) -> list[TaskRow]:
    return tx.quick_all(TaskRow, _TASKS, run=run)


def answered_tasks(tx: Transaction, agent: str, from_run: int) -> list[TaskRow]:
    """Those in which the model has replied, of this run and the agent's later ones. Newest first."""
    own = select(runs.c.pk).where(runs.c.agent == agent, runs.c.pk >= from_run)
    replied = exists().where(journal.c.task == tasks.c.pk, journal.c.kind == "reply")
    return tx.all(TaskRow, tasks.select().where(tasks.c.run.in_(own), replied).order_by(tasks.c.pk.desc()))


def steps(tx: Transaction, task: int) -> Sequence[StepRow]:
    """Without the whole results, which are fetched one at a time."""
    return tx.quick_all(StepRow, _STEPS, task=task)


def progress(tx: Transaction, run: int) -> int:
    """A number that grows whenever the run gets anywhere."""
    return int(tx.quick_rows(_PROGRESS, run=run)[0][0])
