"""Budgets over a rolling hour and day, for an agent and for its whole home."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from allswell.agent.spec import AgentSpec
from allswell.loop.steps import Stop
from allswell.store import spend
from allswell.store.transaction import Transaction

Unit = Literal["tokens", "usd", "effects"]
WINDOWS = {"hour": timedelta(hours=1), "day": timedelta(days=1)}
_UNITS: tuple[Unit, ...] = ("tokens", "usd", "effects")
# A call in flight will soon give most of its reservation back.
_IN_FLIGHT, SOON = timedelta(minutes=10), timedelta(minutes=1)


def amount(value: float, unit: Unit) -> str:
    return f"${value:,.{2 if value >= 0.1 else 4}f}" if unit == "usd" else f"{value:,.0f} {unit}"


@dataclass(frozen=True)
class Cap:
    agent: str | None
    """`None` for the whole home."""
    window: str
    unit: Unit
    limit: float

    @property
    def setting(self) -> str:
        return f"budget.{self.window}.{self.unit}" + ("" if self.agent else " in allswell.yaml")

    def used(self, tx: Transaction, now: datetime) -> float:
        start = now - WINDOWS[self.window]
        if self.unit == "effects":
            return len(spend.effects_since(tx, self.agent, start))
        spent = spend.since(tx, self.agent, start)
        return spent.tokens if self.unit == "tokens" else spent.usd or 0

    def frees_at(self, tx: Transaction, now: datetime, excess: float) -> datetime:
        """When `excess` of what was used will have left the window."""
        window = WINDOWS[self.window]
        uses: list[tuple[datetime, float]]
        if self.unit == "effects":
            uses = [(at, 1) for at in spend.effects_since(tx, self.agent, now - window)]
        else:
            calls = spend.calls_since(tx, self.agent, now - window)
            if any(not call.settled and abs(now - call.at) < _IN_FLIGHT for call in calls):
                return now + SOON
            uses = [(call.at, call.input + call.output if self.unit == "tokens" else call.usd or 0) for call in calls]
        for at, used in uses:
            excess -= used
            if excess <= 0:
                return at + window
        return now + window


def caps(agent: AgentSpec) -> Iterator[Cap]:
    for owner, budget in ((agent.name, agent.budget), (None, agent.home_budget)):
        for window, allowance in (("day", budget.day), ("hour", budget.hour)):
            for unit in _UNITS:
                if (limit := getattr(allowance, unit)) is not None:
                    yield Cap(owner, window, unit, limit)


def require_room(tx: Transaction, agent: AgentSpec, now: datetime, needed: dict[Unit, float]) -> None:
    """Call it in the transaction that takes the room, so that two runs cannot both have the last of it."""
    relevant = [cap for cap in caps(agent) if cap.unit in needed]
    for cap in relevant:
        if needed[cap.unit] > cap.limit:
            raise never_fits(cap.setting, cap.limit, needed[cap.unit], cap.unit)
    tx.take_turn(f"budget of {agent.name}")
    if any(cap.agent is None for cap in relevant):
        tx.take_turn("budget")
    at_most: dict[tuple[str | None, Unit], float] = {}
    for cap in relevant:
        # The day comes first. If all of its use fits the hour's cap too, the hour need not be added up.
        if at_most.get((cap.agent, cap.unit), cap.limit + 1) + needed[cap.unit] <= cap.limit:
            continue
        used = at_most[cap.agent, cap.unit] = cap.used(tx, now)
        excess = used + needed[cap.unit] - cap.limit
        if excess > 1e-9:
            detail = f"{cap.setting} ({amount(cap.limit, cap.unit)}) is used up; the work waits until it frees"
            lacks = {"setting": cap.setting, "needed": needed[cap.unit]}
            raise Stop("over_budget", detail, reason="budget", retry_at=cap.frees_at(tx, now, excess), lacks=lacks)


def never_fits(setting: str, limit: float, needed: float, unit: Unit) -> Stop:
    detail = f"the next step may take {amount(needed, unit)}, and {setting} is {amount(limit, unit)}; raise it"
    detail += "" if unit == "effects" else ", or lower limits.output"
    return Stop("over_budget", detail, reason="account", lacks={"setting": setting, "needed": needed})
