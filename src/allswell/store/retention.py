"""Removes old history. What is pending or parked stays, and so does all that prevents a duplicate."""

import functools
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Executable, bindparam, exists, func, select

from allswell.store.rows import OPEN, PROMPTS, UNSETTLED
from allswell.store.tables import events, inbox, incidents, journal, ledger, outbox, runs, spend, tasks
from allswell.store.transaction import Transaction


def remove_old(tx: Transaction, agent: str, before: datetime, idle_before: datetime) -> None:
    for statement in _statements():
        tx.quick(statement, for_agent=agent, before=before, idle_before=idle_before)


@functools.cache
def _statements() -> list[Executable]:
    """Building them costs more than running them."""
    return list(_in_order())


def _in_order() -> Iterator[Executable]:
    agent = bindparam("for_agent", type_=runs.c.agent.type)
    before, idle_before = (bindparam(name, type_=runs.c.ended_at.type) for name in ("before", "idle_before"))
    kept = (*UNSETTLED, "parked")
    stale = (ledger.c.agent == agent, ledger.c.open_item.is_not(None), ledger.c.first_reported_at < before)
    yield (ledger.update().where(*stale).values(open_item=None))
    busy = outbox.c.state.in_(OPEN) | outbox.c.next_at.is_not(None)
    # A conversation goes whole or not at all, since each turn is read from the journals of those before it.
    turn = inbox.alias()
    turns = select(turn.c.run).where(turn.c.agent == agent, turn.c.source == PROMPTS)
    recent = (runs.c.outcome == "running") | (runs.c.ended_at >= before) | runs.c.retry_at.is_not(None)
    going_on = turns.with_only_columns(turn.c.conversation).join(runs, runs.c.pk == turn.c.run)
    going_on = going_on.where(recent | exists().where(outbox.c.run == runs.c.pk, busy))
    settled = (inbox.c.agent == agent, inbox.c.state.not_in(kept), inbox.c.settled_at < before)
    yield (inbox.delete().where(*settled, inbox.c.conversation.not_in(going_on)))

    tasks_in_use = select(inbox.c.task).where(
        inbox.c.agent == agent, inbox.c.state.in_(kept), inbox.c.task.is_not(None)
    )
    # A digest's items name no task, and its calls must not be made again while those items are pending.
    waiting = select(func.min(inbox.c.read_at)).where(inbox.c.agent == agent, inbox.c.state == "pending")
    is_about_them = (outbox.c.kind == "tool") & outbox.c.counted & (outbox.c.created_at >= waiting.scalar_subquery())
    has_a_row_in_use = exists().where(
        outbox.c.task == tasks.c.pk, busy | (outbox.c.created_at >= before) | is_about_them
    )
    finished = (
        runs.c.agent == agent,
        runs.c.outcome != "running",
        runs.c.retry_at.is_(None),
        runs.c.pk.not_in(turns),
        ~exists().where(outbox.c.run == runs.c.pk, busy),
        ~exists().where(tasks.c.run == runs.c.pk, tasks.c.pk.in_(tasks_in_use) | has_a_row_in_use),
    )
    old = select(runs.c.pk).where(*finished, runs.c.ended_at < before)
    old_tasks = select(tasks.c.pk).where(tasks.c.run.in_(old))
    yield (journal.delete().where(journal.c.task.in_(old_tasks)))
    # A task's rows go with the task: while it can be resumed, they are what stops it from repeating an effect.
    of_no_live_task = outbox.c.task.is_(None) | outbox.c.task.in_(old_tasks)
    of_no_live_run = outbox.c.run.is_(None) | outbox.c.run.in_(old) | outbox.c.task.is_not(None)
    yield (
        outbox.delete().where(
            outbox.c.agent == agent, outbox.c.created_at < before, ~busy, of_no_live_task, of_no_live_run
        )
    )
    yield (tasks.delete().where(tasks.c.run.in_(old)))
    yield (spend.delete().where(spend.c.run.in_(old.where(~runs.c.named))))
    nothing_happened = runs.c.outcome.in_(("idle", "skipped")) & ~exists().where(outbox.c.run == runs.c.pk)
    expired = (runs.c.ended_at < before) | (nothing_happened & (runs.c.ended_at < idle_before))
    yield (runs.delete().where(*finished, ~runs.c.named, expired))

    told = (incidents.c.due_at.is_(None), incidents.c.notice.is_(None))
    yield (incidents.delete().where(incidents.c.agent == agent, incidents.c.closed_at < before, *told))
    yield (events.delete().where(events.c.agent == agent, events.c.at < before))
