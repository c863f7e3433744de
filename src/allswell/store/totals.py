"""Totals, for metrics and health. Each reads only what is open or recent, however long the history."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select, text

from allswell.store.rows import OPEN, UNSETTLED
from allswell.store.tables import agents, inbox, incidents, outbox, spend
from allswell.store.transaction import Transaction

Counts = list[tuple[str, str, int]]

_EXTENT = text(
    "SELECT schema_version, (SELECT coalesce(max(pk), 0) FROM inbox), (SELECT coalesce(max(pk), 0) FROM events) "
    "FROM pragma_schema_version"
)


def unsettled_items(tx: Transaction) -> Counts:
    """By state. Naming the agents lets the planner use the index."""
    wanted = inbox.c.agent.in_(select(agents.c.name)), inbox.c.state.in_((*UNSETTLED, "parked"))
    keys = inbox.c.agent, inbox.c.state
    return list(tx.execute(select(*keys, func.count()).where(*wanted).group_by(*keys)))


def open_effects(tx: Transaction) -> Counts:
    """By state, without notices."""
    wanted = outbox.c.state.in_(OPEN), outbox.c.kind != "notice"
    keys = outbox.c.agent, outbox.c.state
    return list(tx.execute(select(*keys, func.count()).where(*wanted).group_by(*keys)))


def open_incidents(tx: Transaction) -> Counts:
    """By kind."""
    keys = incidents.c.agent, incidents.c.kind
    return list(tx.execute(select(*keys, func.count()).where(incidents.c.closed_at.is_(None)).group_by(*keys)))


def spent_since(tx: Transaction, start: datetime) -> list[tuple[str, int, float | None]]:
    """Tokens and dollars."""
    totals = func.sum(spend.c.input + spend.c.output), func.sum(spend.c.usd)
    # The concatenation keeps the planner on the index of time.
    agent = (spend.c.agent + "").label("name")
    return list(tx.execute(select(agent, *totals).where(spend.c.at > start).group_by(agent)))


def schema_and_last_rows(tx: Transaction) -> Sequence[int]:
    """SQLite only."""
    return tx.quick(_EXTENT) or ()
