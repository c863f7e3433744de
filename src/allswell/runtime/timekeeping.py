"""Notices that the clock has gone back, and judges which of its two readings is wrong.

If it was ahead, no stored time in the future is trusted. If it is now far behind, going by it would read a year's
history, expire every approval and open a spent budget, so time is counted on from where it was.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from allswell.clock import Clock
from allswell.runtime.incidents import Incidents
from allswell.runtime.scope import Runtime
from allswell.store import future, runs
from allswell.store.rows import FactRow
from allswell.store.transaction import Transaction
from allswell.text import Json
from allswell.wording import Words

# A clock may be corrected by this much without harm, so nothing finer is stored or told.
TOLERANCE, CHECK_EVERY = timedelta(minutes=10), timedelta(minutes=1)
# More than any mistake about time zones.
LEAP = timedelta(days=2)
TRUSTED_AFTER, DOUBTED_FOR, LONGEST_GAP = timedelta(days=1), timedelta(days=3), timedelta(days=40)
# A clock that has lost its battery goes back to before this code was written.
WRITTEN = datetime(2026, 12, 1, tzinfo=UTC)


@dataclass(frozen=True)
class _Mark:
    at: datetime
    """The latest time that any process saw."""
    since: datetime | None = None
    """It has run without a leap since then."""
    leapt_from: datetime | None = None
    doubted_since: datetime | None = None
    shown: datetime | None = None
    """What a machine's clock that is behind showed at `at`."""
    fell_from: datetime | None = None
    fell_to: datetime | None = None
    """A jump back by no more than `LEAP`, until the clock has made it up."""

    @classmethod
    def of(cls, fact: FactRow) -> Self:
        return cls(**{name: datetime.fromisoformat(time) for name, time in fact.value.items()})

    def to_json(self) -> Json:
        return {name: time.isoformat() for name, time in vars(self).items() if time}

    def shows_to_be_behind(self, shown: datetime) -> bool:
        if self.at - shown <= LEAP:
            return False
        steady_for = self.at - (self.since or self.at)
        undoes_a_leap = self.leapt_from and shown >= self.leapt_from + steady_for - LEAP
        has_stayed = self.at - (self.doubted_since or self.at) >= DOUBTED_FOR
        return shown < WRITTEN <= self.at or (steady_for >= TRUSTED_AFTER and not undoes_a_leap and not has_stayed)


class _CountedOn(Clock):
    """It follows the machine's clock again the moment that is mended."""

    def __init__(self, machine: Clock, shown: datetime, now: datetime) -> None:
        self.machine, self._shown, self._behind_by = machine, shown, now - shown

    def now(self) -> datetime:
        shown = self.machine.now()
        return shown + self._behind_by if abs(shown - self._shown) < LEAP else shown

    async def sleep(self, seconds: float) -> None:
        await self.machine.sleep(seconds)


def keep_time(runtime: Runtime) -> None:
    """Call this before acting on stored times."""
    now = runtime.clock.now()
    if runtime.time_kept_at and abs(now - runtime.time_kept_at) < CHECK_EVERY:
        return
    with runtime.database.read() as tx:
        fact = tx.get(FactRow, "clock")
    if fact is None or (mark := _Mark.of(fact)).shown or abs(now - mark.at) > TOLERANCE:
        with runtime.database.write() as tx:
            _mark(runtime, tx)
    runtime.time_kept_at = runtime.clock.now()


def _mark(runtime: Runtime, tx: Transaction) -> None:
    machine = runtime.clock.machine if isinstance(runtime.clock, _CountedOn) else runtime.clock
    tx.add_if_new(FactRow(name="clock", value=_Mark(now := machine.now(), since=now).to_json()))
    fact, now = tx.one(FactRow, "clock", lock=True), machine.now()
    old = _Mark.of(fact)
    if old.shows_to_be_behind(now):
        passed = now - (old.shown or now)
        at = old.at + passed if timedelta() < passed < LONGEST_GAP else old.at
        new = replace(old, at=at, shown=now, doubted_since=old.doubted_since or at)
        runtime.clock = _CountedOn(machine, now, at)
        if not old.shown:
            served = {state.name for state in runs.all_agents(tx) if not state.paused}
            _tell(runtime, tx, served, "clock_behind", at - now, at)
    else:
        new, runtime.clock = _Mark(now, old.since or now, old.leapt_from), machine
        if abs(now - old.at) > LEAP:
            new = _Mark(now, since=now, leapt_from=old.at if now > old.at else None)
        if (jump := old.at - now) > TOLERANCE:
            ran = future.take_back(tx, now, drift=jump + TOLERANCE if jump <= LEAP else timedelta())
            _tell(runtime, tx, set(ran), "clock_jumped", jump, now)
            if jump <= LEAP:
                new = replace(new, fell_from=max(old.at, old.fell_from or now), fell_to=min(now, old.fell_to or now))
        elif old.fell_from and old.fell_to and now < old.fell_from - TOLERANCE:
            new = replace(new, fell_from=old.fell_from, fell_to=old.fell_to)
        elif old.fell_from and old.fell_to and now - old.at > (fall := old.fell_from - old.fell_to) - 2 * TOLERANCE:
            # It may have been the jump back that was wrong. Then what was spent is not as old as it now looks.
            future.move_spend_on(tx, old.fell_to, fall + TOLERANCE, now)
    tx.change(fact, value=new.to_json())


def _tell(runtime: Runtime, tx: Transaction, names: set[str], phrase: str, span: timedelta, now: datetime) -> None:
    for state in runs.all_agents(tx):
        if state.name in names and state.last_good:
            words = Words.of(state.last_good)
            Incidents(runtime, tx, state.name).note("clock", "", words(phrase, span=words.span(span), now=now))
