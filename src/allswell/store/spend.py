"""What model calls and effects have used."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, func, select

from allswell.store.rows import SpendRow
from allswell.store.tables import outbox, spend
from allswell.store.transaction import Transaction


@dataclass(frozen=True)
class Spent:
    calls: int = 0
    input: int = 0
    output: int = 0
    usd: float | None = 0.0
    """`None` if no call had a price."""

    @property
    def tokens(self) -> int:
        return self.input + self.output


_TOTALS = (func.count(), func.sum(spend.c.input), func.sum(spend.c.output), func.sum(spend.c.usd))
_OF_HOME = select(*_TOTALS).where(spend.c.at > bindparam("since"))
_OF_AGENT = _OF_HOME.where(spend.c.agent == bindparam("agent"))
_OF_RUNS = select(spend.c.run, *_TOTALS).where(spend.c.run.in_(bindparam("runs", expanding=True))).group_by(spend.c.run)
_LATEST = (
    select(spend.c.run).where(spend.c.agent == bindparam("agent")).order_by(spend.c.at.desc()).limit(bindparam("most"))
)
_EFFECTS = (
    select(outbox.c.created_at)
    .where(outbox.c.created_at > bindparam("since"), outbox.c.counted)
    .order_by(outbox.c.created_at)
)
_EFFECTS_OF_AGENT = _EFFECTS.where(outbox.c.agent == bindparam("agent"))
_EFFECTS_OF_RUN = select(func.count()).where(outbox.c.run == bindparam("run"), outbox.c.counted)


def since(tx: Transaction, agent: str | None, start: datetime) -> Spent:
    """For one agent, or for the whole home."""
    totals = tx.quick(_OF_HOME, since=start) if agent is None else tx.quick(_OF_AGENT, since=start, agent=agent)
    return _spent(*totals or ())


def of_runs(tx: Transaction, runs: Sequence[int]) -> dict[int, Spent]:
    found = {run: _spent(*totals) for run, *totals in tx.quick_rows(_OF_RUNS, runs=runs)}
    return {run: found.get(run, Spent()) for run in runs}


def recent_runs(tx: Transaction, agent: str, limit: int) -> dict[int, Spent]:
    """The agent's latest runs that called a model, newest first."""
    calls = tx.quick_rows(_LATEST, agent=agent, most=limit * 50)
    return of_runs(tx, list(dict.fromkeys(run for (run,) in calls))[:limit])


def calls_since(tx: Transaction, agent: str | None, start: datetime) -> list[SpendRow]:
    query = spend.select().where(spend.c.at > start).order_by(spend.c.at)
    return tx.all(SpendRow, query if agent is None else query.where(spend.c.agent == agent))


def effects_since(tx: Transaction, agent: str | None, start: datetime) -> list[datetime]:
    return [at for (at,) in tx.quick_rows(_EFFECTS if agent is None else _EFFECTS_OF_AGENT, since=start, agent=agent)]


def effects_of_run(tx: Transaction, run: int) -> int:
    return int(tx.quick_rows(_EFFECTS_OF_RUN, run=run)[0][0])


def _spent(calls: int, input: int | None, output: int | None, usd: float | None) -> Spent:
    return Spent(calls, int(input or 0), int(output or 0), usd if calls else 0.0)
