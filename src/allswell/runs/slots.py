"""The trigger stage for schedules and heartbeats. Every past slot gets a record: it ran, or was skipped and why."""

import dataclasses
from collections import deque
from datetime import datetime

from allswell.agent.spec import AgentSpec
from allswell.runs.runtime import Runtime, Scope
from allswell.store import runs
from allswell.store.rows import AgentRow, RunRow, Trigger
from allswell.store.transaction import Transaction
from allswell.text import Json

# Missed slots that get a record each. Those before them, and missed heartbeats, share one.
MOST_RECORDED = 200


def enrol(runtime: Runtime, agent: AgentSpec, *, with_slots: bool = True) -> AgentRow:
    """Bring the stored agent in line with its file. Only a runner starts the slots: a run by hand fills none."""
    with runtime.database.read() as tx:
        state = tx.get(AgentRow, agent.name)
    if state and not _changes(runtime, agent, state, with_slots):
        return state
    with runtime.database.write() as tx:
        tx.add_if_new(AgentRow(name=agent.name, first_seen=runtime.clock.now()))
        state = tx.one(AgentRow, agent.name, lock=True)
        changes = _changes(runtime, agent, state, with_slots)
        return tx.change(state, **changes) if changes else state


def _changes(runtime: Runtime, agent: AgentSpec, state: AgentRow, with_slots: bool) -> Json:
    last_good = {"alerts": agent.alerts_as_written, "language": agent.language, "timezone": agent.timezone}
    wanted: Json = {"revision": agent.revision, "last_good": last_good | {"file": agent.path and agent.path.name}}
    if with_slots:
        now, slots = runtime.clock.now(), agent.slots
        wanted["schedule_key"] = slots.key if slots else ""
        if slots is None:
            wanted["next_slot"] = None
        elif state.schedule_key is None:
            wanted["next_slot"] = slots.latest(now) or slots.after(now)
        elif state.next_slot is None or state.next_slot > now:
            # Follows a changed schedule, and a clock that was set back. A slot that is due already still runs.
            wanted["next_slot"] = slots.after(now)
    return {name: value for name, value in wanted.items() if getattr(state, name) != value}


def take_due(scope: Scope, tx: Transaction, state: AgentRow, instead: str | None) -> RunRow | None:
    """A run for the latest slot that is due, into which missed ones merge. With `instead`, that is why none runs."""
    agent, now, slot = scope.agent, scope.now(), state.next_slot
    if agent.slots is None or slot is None or slot > now:
        return None
    due, count = deque[datetime](maxlen=2 if agent.every else MOST_RECORDED + 1), 0
    while slot <= now:
        due.append(slot)
        slot, count = agent.slots.after(slot), count + 1
    tx.change(state, next_slot=slot)

    trigger: Trigger = "heartbeat" if agent.every else "schedule"
    if agent.every and now - due[-1] >= agent.every:
        instead = instead or "its active hours were over"
    run = RunRow(
        id=scope.runtime.new_id(), agent=agent.name, trigger=trigger, slot=due[-1], merged=count - 1, started_at=now
    )
    for missed in list(due) if instead else list(due)[:-1]:
        why = instead or f"missed; merged into run {run.id}"
        why += f", with the {count - len(due)} before it" if missed == due[0] and count > len(due) else ""
        skipped = RunRow(id=scope.runtime.new_id(), agent=agent.name, trigger=trigger, slot=missed, started_at=now)
        tx.add_if_new(dataclasses.replace(skipped, outcome="skipped", own_outcome="skipped", detail=why, ended_at=now))
    # After the clock was set back, the slot may have run already.
    return runs.find(tx, run.id, agent.name)[0] if not instead and tx.add_if_new(run) else None
