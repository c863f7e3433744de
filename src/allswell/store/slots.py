"""The records of an agent's slots."""

from datetime import datetime

from sqlalchemy import bindparam

from allswell.store.rows import RunRow
from allswell.store.tables import runs
from allswell.store.transaction import Transaction

_AT = runs.select().where(runs.c.agent == bindparam("agent"), runs.c.slot == bindparam("slot"))


def is_taken(tx: Transaction, agent: str, slot: datetime) -> bool:
    return tx.first(RunRow, _AT, agent=agent, slot=slot) is not None


def forget_skipped(tx: Transaction, agent: str, after: datetime) -> None:
    tx.execute(runs.delete().where(runs.c.agent == agent, runs.c.slot > after, runs.c.outcome == "skipped"))
