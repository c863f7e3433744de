"""Spend against each cap, and a cap for one run that follows from real runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median

from allswell.agent.spec import AgentSpec
from allswell.loop.budget import WINDOWS, Cap, Unit, caps
from allswell.protocols.model import Usage
from allswell.store import reports, spend
from allswell.store.transaction import Transaction

USUAL_OVER, FEWEST_RUNS = 30, 3
LOW, HIGH = 3, 5
_SHOWN: tuple[Unit, ...] = ("tokens", "usd")


@dataclass(frozen=True)
class Use:
    window: str
    unit: Unit
    used: float
    limit: float | None


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """For `limits.tokens` or `limits.usd`."""

    unit: Unit
    runs: int
    usual: float
    """The median of that many runs that called a model."""
    largest: float
    low: float
    high: float
    reserve: float
    """What a call sets aside for its reply. A limit must leave that free, beyond what the run really takes."""
    current: float | None


@dataclass(frozen=True)
class AgentBudget:
    agent: str
    uses: list[Use]
    suggestions: list[Suggestion]
    """Empty until enough runs have called a model."""


@dataclass(frozen=True)
class Budgets:
    home: list[Use]
    """Over all agents together."""
    agents: list[AgentBudget]


def budgets(tx: Transaction | None, specs: Sequence[AgentSpec], now: datetime, *, suggest: bool = True) -> Budgets:
    """Without a transaction, for a home that has no state yet, nothing is used."""
    agents = [
        AgentBudget(spec.name, _uses(tx, spec.name, spec, now), _suggestions(tx, spec) if tx and suggest else [])
        for spec in specs
    ]
    return Budgets(_uses(tx, None, specs[0] if specs else None, now), agents)


def _uses(tx: Transaction | None, owner: str | None, spec: AgentSpec | None, now: datetime) -> list[Use]:
    """Tokens and dollars whether or not they have a cap, and effects if they do."""
    limits = {(cap.window, cap.unit): cap.limit for cap in (caps(spec) if spec else ()) if cap.agent == owner}
    uses = []
    for window, length in WINDOWS.items():
        spent = spend.since(tx, owner, now - length) if tx else spend.Spent()
        uses.append(Use(window, "tokens", spent.tokens, limits.get((window, "tokens"))))
        if spent.usd is not None or (window, "usd") in limits:
            uses.append(Use(window, "usd", round(spent.usd or 0, 8), limits.get((window, "usd"))))
        if (limit := limits.get((window, "effects"))) is not None:
            uses.append(Use(window, "effects", Cap(owner, window, "effects", limit).used(tx, now) if tx else 0, limit))
    return uses


def _suggestions(tx: Transaction, spec: AgentSpec) -> list[Suggestion]:
    recent = spend.of_runs(tx, reports.paid_runs(tx, spec.name, USUAL_OVER)).values()
    reply = Usage(0, spec.limits.output)
    reserve = {"tokens": reply.output, "usd": (spec.model.cost(reply) if spec.model else None) or 0}
    found = []
    for unit in _SHOWN:
        amounts = [amount for spent in recent if (amount := getattr(spent, unit))]
        if len(amounts) >= FEWEST_RUNS:
            usual = median(amounts)
            low, high = (round(usual * times, 8) for times in (LOW, HIGH))
            known = {"runs": len(amounts), "largest": max(amounts), "current": getattr(spec.limits, unit)}
            found.append(
                Suggestion(unit=unit, usual=round(usual, 8), low=low, high=high, reserve=reserve[unit], **known)
            )
    return found
