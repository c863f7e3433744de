"""The outbox, and the record of decisions about it."""

import dataclasses
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, or_

from allswell.store.rows import OPEN, DecisionRow, EffectRow
from allswell.store.tables import decisions, outbox
from allswell.store.transaction import Transaction, without_state

_OLDEST_FIRST = outbox.select().order_by(outbox.c.created_at, outbox.c.key)
_OPEN = _OLDEST_FIRST.where(or_(*(outbox.c.state == state for state in OPEN)))
_OPEN_OF_AGENT = _OPEN.where(outbox.c.agent == bindparam("agent"))
_OF_RUN = _OLDEST_FIRST.where(outbox.c.run == bindparam("run"))
_OF_TASK = _OLDEST_FIRST.where(outbox.c.task == bindparam("task"))
_NOTICES = _OLDEST_FIRST.where(
    outbox.c.created_at > bindparam("start"), outbox.c.kind == "notice", outbox.c.agent == bindparam("agent")
)
_BY_KEY = outbox.select().where(outbox.c.key == bindparam("key"))
_MOVE = (
    outbox.update()
    .where(outbox.c.id == bindparam("row"), outbox.c.revision == bindparam("seen"))
    .returning(outbox.c.id)
)


class Overtaken(Exception):
    """Someone else changed the row since it was read, such as a person with a veto."""


def change(tx: Transaction, row: EffectRow, **values: Any) -> EffectRow:
    return move(tx, row, **without_state(values))


def move(tx: Transaction, row: EffectRow, **values: Any) -> EffectRow:
    """For `outbox/states.py` alone. A row changes from the very revision that the caller saw, or not at all."""
    values["revision"] = row.revision + 1
    if tx.quick(_MOVE, row=row.id, seen=row.revision, **values) is None:
        raise Overtaken(row.id)
    return dataclasses.replace(row, **values)


def notices_since(tx: Transaction, agent: str, start: datetime) -> list[EffectRow]:
    return tx.quick_all(EffectRow, _NOTICES, agent=agent, start=start)


def by_key(tx: Transaction, key: str) -> EffectRow | None:
    return next(iter(tx.quick_all(EffectRow, _BY_KEY, key=key)), None)


def still_open(tx: Transaction, agent: str | None = None) -> list[EffectRow]:
    return tx.quick_all(EffectRow, _OPEN if agent is None else _OPEN_OF_AGENT, agent=agent)


def of_run(tx: Transaction, run: int) -> list[EffectRow]:
    return tx.quick_all(EffectRow, _OF_RUN, run=run)


def of_task(tx: Transaction, task: int) -> list[EffectRow]:
    return tx.quick_all(EffectRow, _OF_TASK, task=task)


def writing_calls(tx: Transaction, agent: str, since: datetime, *, or_about_to: bool = False) -> list[EffectRow]:
    """The calls of tools that have changed the world, or may have. Oldest first."""
    calls = (outbox.c.agent == agent, outbox.c.kind == "tool", outbox.c.counted, outbox.c.created_at >= since)
    # Written so that the planner goes by time, and not through all rows in a state.
    may_leave = (outbox.c.state + "").in_(("confirmed", "sending", "maybe_sent", "ready"))
    rows = tx.all(EffectRow, _OLDEST_FIRST.where(*calls, may_leave))
    # One that a person has said was sent is `ready`, with its receipt, until its run goes on.
    return [row for row in rows if row.state != "ready" or row.receipts or or_about_to]


def decisions_of(tx: Transaction, agent: str, action: str | None = None) -> list[DecisionRow]:
    """Oldest first."""
    query = decisions.select().where(decisions.c.agent == agent).order_by(decisions.c.pk)
    return tx.all(DecisionRow, query if action is None else query.where(decisions.c.action == action))
