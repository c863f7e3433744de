"""The trigger stage for schedules and heartbeats. Every past slot gets a record: it ran, or was skipped and why."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, timedelta

from allswell.agent.schedule import Schedule
from allswell.agent.spec import AgentSpec
from allswell.connectors.replies import listens
from allswell.inbox import ahead, renaming
from allswell.runs.retries import is_always_on
from allswell.runtime.scope import Runtime, Scope
from allswell.runtime.timekeeping import keep_time
from allswell.store import runs
from allswell.store.copies import unfinished
from allswell.store.rows import AgentRow, RunRow, Trigger
from allswell.store.slots import forget_skipped, run_at
from allswell.store.transaction import Transaction
from allswell.text import Json

# Missed slots that get a record each. Those before them, and missed heartbeats, share one.
MOST_RECORDED = 200
# Counting a year of missed one-second beats would hold up every other agent.
MOST_COUNTED = 2000


def enrol(runtime: Runtime, agent: AgentSpec, *, with_slots: bool = True) -> AgentRow:
    """Bring the stored agent in line with its file. Only a runner starts the slots: a run by hand fills none."""
    keep_time(runtime)
    with runtime.database.read() as tx:
        state = tx.get(AgentRow, agent.name)
    if state and not _is_behind(agent, state, runtime.clock.now(), with_slots):
        return state
    with runtime.database.write() as tx:
        return _enrol(tx, agent, runtime.clock.now(), with_slots)


def enrol_all(runtime: Runtime, agents: Sequence[AgentSpec]) -> None:
    """A runner's whole roster, in one read and at most one write."""
    keep_time(runtime)
    with runtime.database.read() as tx:
        states, now = {state.name: state for state in runs.all_agents(tx)}, runtime.clock.now()
    stale = [agent for agent in agents if agent.name not in states or _is_behind(agent, states[agent.name], now)]
    if stale:
        with runtime.database.write() as tx:
            # In one order, so that two runners cannot deadlock.
            for agent in sorted(stale, key=lambda agent: agent.name):
                _enrol(tx, agent, runtime.clock.now(), with_slots=True)


def begin_with_the_next(tx: Transaction, agent: AgentSpec, now: datetime) -> None:
    """Enrol an agent whose last slot may have run already."""
    tx.change(_enrol(tx, agent, now, with_slots=True), next_slot=agent.slots and agent.slots.after(now))


def take_due(scope: Scope, tx: Transaction, state: AgentRow, instead: str | None) -> RunRow | None:
    """A run for the latest slot that is due, into which missed ones merge. With `instead`, that is why none runs."""
    agent, now = scope.agent, scope.now()
    if agent.slots is None or state.next_slot is None or state.next_slot > now:
        return None
    *missed, slot = _due(agent.slots, state.next_slot, now)
    if missed and missed[0] < state.first_seen:
        del missed[0]  # A new agent begins with the last slot before it, and cannot have missed that one.
    next_slot = agent.slots.after(now)
    tx.change(state, next_slot=next_slot, read_ahead_at=ahead.next_time(agent, next_slot, now))

    trigger: Trigger = "heartbeat" if agent.every else "schedule"
    if agent.every and now - slot >= agent.every:
        instead = instead or "its active hours were over"
    if not agent.every and (until := unfinished.forgot_until(tx)) and slot <= until <= now:
        instead = instead or "it may have run before the state was restored"
    run = RunRow(
        id=scope.runtime.new_id(), agent=agent.name, trigger=trigger, slot=slot, merged=len(missed), started_at=now
    )
    recorded = missed[-1 if agent.every else -MOST_RECORDED :]
    why = instead or f"missed; merged into run {run.id}"
    for number, each in enumerate([*recorded, slot] if instead else recorded):
        shared = f", with all since {missed[0]:%Y-%m-%d %H:%M} UTC" if number == 0 and recorded != missed else ""
        skipped = dataclasses.replace(run, id=scope.runtime.new_id(), slot=each, merged=0, detail=why + shared)
        tx.add_if_new(dataclasses.replace(skipped, outcome="skipped", own_outcome="skipped", ended_at=now))
    if instead:
        return None
    if (taken := run_at(tx, agent.name, slot)) is None:
        return tx.add(run)
    before = agent.slots.latest(slot - datetime.resolution)
    if before and not agent.every and (last := run_at(tx, agent.name, before)) and last.pk > taken.pk:
        # The slot before it ran after it, so it ran under a clock that was far ahead, and its keys are used up.
        again = dataclasses.replace(run, slot=slot + timedelta(seconds=1))
        return None if run_at(tx, agent.name, slot + timedelta(seconds=1)) else tx.add(again)
    # The clock was set back, and this slot has run. What has come since must not wait, and a heartbeat still beats.
    return tx.add(dataclasses.replace(run, slot=None)) if agent.every or agent.sources else None


def _due(slots: Schedule, first: datetime, now: datetime) -> list[datetime]:
    due = [first]
    while (slot := slots.after(due[-1])) <= now:
        due.append(slot if len(due) < MOST_COUNTED else slots.latest(now) or slot)
    return due


def _enrol(tx: Transaction, agent: AgentSpec, now: datetime, with_slots: bool) -> AgentRow:
    tx.add_if_new(AgentRow(name=agent.name, first_seen=now))
    state = renaming.follow(tx, agent, tx.one(AgentRow, agent.name, lock=True))
    changes = _changes(agent, state, now, with_slots)
    if state.next_slot and "next_slot" in changes:
        # A clock that ran ahead has recorded slots as missed that are yet to come, and they would never run.
        forget_skipped(tx, agent.name, after=now)
    return tx.change(state, **changes) if changes else state


def _is_behind(agent: AgentSpec, state: AgentRow, now: datetime, with_slots: bool = True) -> bool:
    return renaming.is_behind(agent, state) or bool(_changes(agent, state, now, with_slots))


def _changes(agent: AgentSpec, state: AgentRow, now: datetime, with_slots: bool) -> Json:
    last_good: Json = {"alerts": agent.alerts_as_written, "language": agent.language, "timezone": agent.timezone}
    last_good |= {"file": agent.path and agent.path.name}
    # Workers may have the home in different places, which is no change.
    kept = state.last_good or {}
    home = kept.get("home") if state.revision == agent.revision else None
    wanted: Json = {"revision": agent.revision, "last_good": last_good | {"home": home or str(agent.home)}}
    if kept.get("retired") and state.paused:
        if state.revision == agent.revision:
            wanted["last_good"]["retired"] = True
        else:  # Whoever has written a new file under this name may not know that it will never run.
            wanted["mention_pause_at"] = now
    if state.listen_at is None and any(map(listens, agent.deliver.values())):
        wanted["listen_at"] = now
    if with_slots:
        slots = agent.slots
        wanted["schedule_key"] = slots.key if slots else ""
        if slots is None:
            wanted["next_slot"] = None
            wanted["wake_at"] = now if _must_look(agent, state) else state.wake_at
        elif state.schedule_key is None:
            wanted["next_slot"] = slots.latest(now) or slots.after(now)
        elif state.next_slot is None or state.next_slot > now:
            # Follows a changed schedule, and a clock that was set back. A slot that is due already still runs.
            wanted["next_slot"] = slots.after(now)
        if state.urgent_at is None or state.urgent_at > now:
            wanted["urgent_at"] = agent.urgent_beats and agent.urgent_beats.after(now)
        if state.read_ahead_at is None or state.read_ahead_at > now:
            wanted["read_ahead_at"] = ahead.next_time(agent, wanted.get("next_slot", state.next_slot), now)
    return {name: value for name, value in wanted.items() if getattr(state, name) != value}


def _must_look(agent: AgentSpec, state: AgentRow) -> bool:
    """With only events to wake it, it would not notice a silent source, or that an edit has freed its items."""
    if state.revision == agent.revision or not is_always_on(agent):
        return False
    return bool(state.revision) or any(source.expect_every for source in agent.sources.values())
