"""The ways in: a runner advances an agent, a person or a program starts a run, an event arrives."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import timedelta

from allswell.agent.spec import AgentSpec
from allswell.alerts import notices, reporting
from allswell.errors import AllswellError, UsageError
from allswell.inbox import ahead, items, renaming, targets
from allswell.inbox.admitting import admit
from allswell.protocols.source import Item, Unparsable
from allswell.redaction import redact_credentials
from allswell.runs import overrun, pauses, recovery, replies, slots, turns, urgent
from allswell.runs.due import go_on, wake
from allswell.runs.stages import execute
from allswell.runtime import record
from allswell.runtime.incidents import Incidents
from allswell.runtime.record import Run
from allswell.runtime.scope import Runtime, Scope, agent_lock, lock_of, run_lock
from allswell.runtime.timekeeping import keep_time
from allswell.runtime.watching import Watcher
from allswell.store import retention, runs
from allswell.store.rows import AgentRow, EffectRow, RunRow
from allswell.wording import Words

MAX_RUN_ID, MAX_PROMPT = 200, 2_000_000
KEEP_IDLE_RUNS, SHORTEST_RETENTION, TIDY_EVERY = timedelta(days=7), timedelta(days=2), timedelta(days=1)
LONGEST_TRUSTED_GAP = timedelta(days=8)
_LOCK_TRIES, _LOCK_PAUSE = 600, 0.1


def due(runtime: Runtime) -> set[str]:
    """The agents that `advance` would find something to do for. It is a few indexed queries."""
    with runtime.database.read() as tx:
        abandoned = {run.agent for run in runs.running(tx) if not runtime.process.is_locked(tx, lock_of(run))}
        return runs.agents_due(tx, runtime.clock.now()) | abandoned


async def advance(runtime: Runtime, agent: AgentSpec) -> list[Run]:
    """Do whatever is due for this agent. It is all that a runner does, and any number may do it at once."""
    state, now = pauses.follow(runtime, agent, slots.enrol(runtime, agent)), runtime.clock.now()
    before_a_run = any(time and time <= now for time in (state.next_slot, state.wake_at))
    is_wanted = not state.paused and replies.is_wanted(runtime, agent, state, before_a_run)
    attend = replies.attend_before_a_run if before_a_run else replies.attend
    answered = await attend(runtime, agent) if is_wanted else None
    with runtime.database.read() as tx:
        open_runs = [] if state.paused else runs.unfinished(tx, agent.name)
        waiting = [run for run in open_runs if recovery.can_go_on(tx, run, now, at_once=False, retry=True)]
    done: list[RunRow] = []
    own = [run for run in waiting if lock_of(run) == agent_lock(agent.name)]
    if own or any(time and time <= now for time in (state.next_slot, None if state.paused else state.wake_at)):
        async with runtime.scope(agent, agent_lock(agent.name)) as scope:
            if scope:
                done += await wake(scope)
            else:
                overrun.refuse_to_wait_longer(runtime, agent)
    woken = list(done)
    for run in waiting:
        if run not in own and (row := await _carry_on(runtime, agent, run, at_once=False)):
            done.append(row)
    if state.urgent_at and state.urgent_at <= now:
        has_read = any(run.slot and run.started_at >= now for run in woken)
        done += filter(None, [await urgent.beat(runtime, agent, has_read)])
    await reporting.report(runtime, agent, woken, at_once=False)
    _tidy(runtime, agent, state)
    if state.read_ahead_at and state.read_ahead_at <= now:
        await ahead.read_ahead(runtime, agent)
    return _public(runtime, [*(answered or ()), *done])


async def start(
    runtime: Runtime,
    agent: AgentSpec,
    *,
    prompt: str | None = None,
    run_id: str | None = None,
    dry_run: bool = False,
    attended: bool = False,
    conversation: str | None = None,
    watcher: Watcher | None = None,
) -> Run:
    """A run that someone asks for. If the same one is at work in another process, that is returned, `running`."""
    check_request(agent, prompt, run_id, conversation)
    wanted = RunRow(
        id=run_id or runtime.new_id(),
        agent=agent.name,
        trigger="manual" if prompt is None else "prompt",
        prompt=prompt and redact_credentials(prompt),
        named=run_id is not None,
        attended=attended,
        dry_run=dry_run,
        started_at=runtime.clock.now(),
    )
    alone = lock_of(wanted) == run_lock(agent.name, wanted.id)
    keep_time(runtime)
    state = None if dry_run else slots.enrol(runtime, agent, with_slots=False)
    if state and replies.is_wanted(runtime, agent, state, before_a_run=True):
        await replies.attend_before_a_run(runtime, agent)
    for _ in range(_LOCK_TRIES):
        async with runtime.scope(agent, lock_of(wanted)) as scope:
            if scope and alone:
                with _watched(runtime, wanted, watcher):
                    done = [await _alone(scope, wanted, conversation)]
            else:
                done = await wake(scope, wanted) if scope else []
        if done:
            if state:
                await reporting.report(runtime, agent, [] if alone else done, at_once=True)
                _tidy(runtime, agent, state)
            return _public(runtime, done[-1:])[0]
        if not alone:
            overrun.refuse_to_wait_longer(runtime, agent)
        with runtime.database.read() as tx:
            for run in runs.unfinished(tx, agent.name):
                if run.outcome == "running" and lock_of(run) == lock_of(wanted):
                    _check_same(run, wanted)
                    return record.public(tx, [run])[0]
        await runtime.clock.sleep(_LOCK_PAUSE)
    raise AllswellError(f"another process holds {lock_of(wanted)} without running it; see `allswell status`")


async def carry_on(runtime: Runtime, agent: AgentSpec, decided: EffectRow) -> Run:
    """After a person's decision. If another process keeps the lock, the decision waits for the next tick."""
    run = run_of(runtime, decided)
    for _ in range(_LOCK_TRIES // 10 if decided.run else 0):
        async with runtime.scope(agent, lock_of(run)) as scope:
            if scope:
                await go_on(scope, run, at_once=True, retry=False)
                break
        await runtime.clock.sleep(_LOCK_PAUSE)
    await notices.announce(runtime, agent, at_once=True)
    return _public(runtime, [run_of(runtime, decided) if decided.run else run])[0]


def run_of(runtime: Runtime, row: EffectRow) -> RunRow:
    """A notice belongs to no run, so the agent's latest stands in."""
    with runtime.database.read() as tx:
        found = [tx.one(RunRow, row.run)] if row.run else runs.latest(tx, row.agent, 1)
    return (
        found[0]
        if found
        else RunRow(id="", agent=row.agent, trigger="manual", outcome="idle", started_at=row.created_at)
    )


def receive(runtime: Runtime, agent: AgentSpec, source: str, event: Item | Unparsable) -> bool:
    """Store an event; it is on disk when this returns. False for a repeat. It needs no lock, so it never waits."""
    slots.enrol(runtime, agent, with_slots=False)
    settings, now = agent.sources[source], runtime.clock.now()
    blank = targets.cursor_for(agent.name, source, settings, settings.targets()[0], now)
    with runtime.database.write() as tx:
        state = tx.one(AgentRow, agent.name, lock=True)
        cursor = renaming.add_cursor(tx, blank)
        admitted = admit(tx, settings, cursor, [event], now, after=now)
        if admitted.new:
            tx.change(cursor, item_at=now)
        if admitted.parked:
            names = items.names_of(admitted.parked, with_reasons=True)
            text = Words(agent.language, agent.zone)("unparsable", name=source, n=1, names=names)
            Incidents(runtime, tx, agent.name).note("loss", admitted.parked[0].identity, text)
        elif admitted.new and agent.schedule is None:
            tx.change(state, wake_at=min(state.wake_at or now, now))
        elif admitted.new and agent.urgent and isinstance(event, Item) and agent.urgent.matches(event):
            tx.change(state, urgent_at=now)
    return bool(admitted.new)


@contextlib.contextmanager
def _watched(runtime: Runtime, run: RunRow, watcher: Watcher | None) -> Iterator[None]:
    """Under the run's lock, so a run has one watcher at most."""
    if watcher:
        runtime.watchers[run.agent, run.id] = watcher
    try:
        yield
    finally:
        runtime.watchers.pop((run.agent, run.id), None)


async def _alone(scope: Scope, wanted: RunRow, conversation: str | None) -> RunRow:
    """A run that locks only itself. Its id resumes it while it is unfinished, and returns it afterwards."""
    with scope.lock.write() as tx:
        found = runs.find(tx, wanted.id, wanted.agent)
        run = found[0] if found else tx.add(wanted)
        if found:
            _check_same(run, wanted)
            turns.check_same(tx, run, conversation)
        elif conversation:
            turns.take_place(tx, run, conversation)
    if conversation:
        await turns.wait_for_earlier(scope, run)
    if not found:
        return await execute(scope, run, at_once=True, is_new=True)
    return await go_on(scope, run, at_once=True) or run


async def _carry_on(runtime: Runtime, agent: AgentSpec, run: RunRow, at_once: bool) -> RunRow | None:
    async with runtime.scope(agent, lock_of(run)) as scope:
        return await go_on(scope, run, at_once) if scope else None


def _public(runtime: Runtime, rows: Sequence[RunRow]) -> list[Run]:
    """As they stand now: a later run under the same lock may have changed an earlier one."""
    if not rows:
        return []
    with runtime.database.read() as tx:
        pairs = [(row, tx.get(RunRow, pk)) for pk, row in {row.pk: row for row in rows}.items()]
        # If another process is trying one again by now, this one's failure must not be handed back as `running`.
        return record.public(tx, [now if now and now.outcome != "running" else row for row, now in pairs])


def check_request(agent: AgentSpec, prompt: str | None, run_id: str | None, conversation: str | None = None) -> None:
    if prompt is not None and agent.sources:
        raise UsageError(
            f"{agent.name} is in {agent.mode} mode and works from its sources; a prompt needs `mode: task`"
        )
    if prompt is None and not agent.sources and not agent.instructions:
        raise UsageError(f"{agent.name} has no instructions, so it needs a prompt")
    if prompt is not None and not (isinstance(prompt, str) and 0 < len(prompt.strip()) <= MAX_PROMPT):
        raise UsageError(f"the prompt must be text of between 1 and {MAX_PROMPT:,} characters")
    if run_id is not None and prompt is None:
        raise UsageError("a run id goes with a prompt; a run without one always goes on from where the last stopped")
    if conversation is not None and prompt is None:
        raise UsageError("a conversation goes with a prompt, which is its next turn")
    for what, name in (("a run id", run_id), ("a conversation's id", conversation)):
        if name is not None and not (isinstance(name, str) and 0 < len(name) <= MAX_RUN_ID and name.isprintable()):
            raise UsageError(f"{what} must be text of between 1 and {MAX_RUN_ID} printable characters")


def _check_same(run: RunRow, wanted: RunRow) -> None:
    if run.id == wanted.id and run.prompt == "":
        raise UsageError(f"run {run.id} of {run.agent} was deleted with its conversation; use a new run id")
    if run.id == wanted.id and (run.prompt, run.dry_run) != (wanted.prompt, wanted.dry_run):
        what = "another prompt" if run.prompt != wanted.prompt else "another setting of dry run"
        raise UsageError(f"run {run.id} of {run.agent} was started with {what}; use a new run id")


def _tidy(runtime: Runtime, agent: AgentSpec, state: AgentRow) -> None:
    now, keep = runtime.clock.now(), max(agent.retention, SHORTEST_RETENTION)
    last = state.tidied_at or state.first_seen
    if abs(now - last) >= TIDY_EVERY:
        # After a long gap the clock may be wrong, so what it makes look old stays until the next time.
        until = min(now, last + LONGEST_TRUSTED_GAP)
        with runtime.database.write() as tx:
            tx.change(state, tidied_at=now)
            retention.remove_old(tx, agent.name, until - keep, until - min(keep, KEEP_IDLE_RUNS))
