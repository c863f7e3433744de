"""What an owner does to an agent from outside a run: pause it, ask for a run, or deal with its parked items."""

from collections.abc import Callable, Sequence
from datetime import datetime

from allswell.agent.spec import AgentSpec
from allswell.errors import UsageError
from allswell.inbox import states as items
from allswell.outbox import states
from allswell.outbox.queueing import has_acted
from allswell.outbox.settling import is_wholly_unsent
from allswell.runtime.incidents import Incidents
from allswell.runtime.scope import Runtime
from allswell.store import inbox, incidents, outbox, runs
from allswell.store.rows import REPLIES, UNSETTLED, AgentRow, EffectRow, ItemRow, TaskRow
from allswell.store.transaction import Transaction


def set_paused(runtime: Runtime, agent: str, paused: bool, by: str, until: datetime | None = None) -> None:
    """A paused agent skips its slots and sends only notices. Events are still stored, and a run by hand still runs."""
    with runtime.database.write() as tx:
        tx.add_if_new(AgentRow(name=agent, first_seen=runtime.clock.now()))
        tx.change(tx.one(AgentRow, agent, lock=True), paused=paused, paused_until=until, mention_pause_at=None)
        runtime.log(tx, agent, None, "paused" if paused else "resumed", by=by)


def retire(runtime: Runtime, agent: str, by: str) -> int:
    """Pause an agent for good, so that its file may go. Returns how many items and effects it leaves unfinished."""
    set_paused(runtime, agent, True, by)
    with runtime.database.write() as tx:
        if (state := tx.one(AgentRow, agent, lock=True)).last_good:
            tx.change(state, last_good=state.last_good | {"retired": True})
        for row in incidents.still_open(tx, agent):
            Incidents(runtime, tx, agent).drop(row)
        items_left = sum(inbox.count(tx, agent, state) for state in (*UNSETTLED, "parked"))
        return items_left + sum(row.kind != "notice" for row in outbox.still_open(tx, agent))


def ask_for_a_run(runtime: Runtime, agent: AgentSpec, by: str, last_asked: str | None = None) -> None:
    """A runner does it. `last_asked` is the `asked_at` that the person saw, so that a second press asks for nothing."""
    if not (agent.sources or agent.instructions):
        raise UsageError(f"{agent.name} has no instructions, so it needs a prompt; use `allswell run --prompt`")
    with runtime.database.write() as tx:
        tx.add_if_new(AgentRow(name=agent.name, first_seen=(now := runtime.clock.now())))
        state = tx.one(AgentRow, agent.name, lock=True)
        if state.paused:
            raise UsageError(f"{agent.name} is paused; resume it first, or use `allswell run`")
        if last_asked in (None, str(state.asked_at)):
            tx.change(state, asked_at=now, wake_at=now)
            runtime.log(tx, agent.name, None, "asked_to_run", by=by)


def retriable(runtime: Runtime, agent: str | None = None) -> list[int]:
    """All parked items but those that could not be parsed, which another try would not mend."""
    with runtime.database.read() as tx:
        names = [agent] if agent else [row.name for row in runs.all_agents(tx)]
        parked = [row for name in names for row in inbox.items(tx, name, "parked", inbox.count(tx, name, "parked"))]
    return [row.pk for row in parked if row.trouble != "unparsable"]


def retry(runtime: Runtime, item_ids: Sequence[int], by: str) -> list[ItemRow]:
    """Make parked items pending again. One whose task was cut short goes on from its journal."""
    with runtime.database.write() as tx:
        rows = _parked(tx, item_ids)
        for row in rows:
            if row.trouble == "unparsable":
                raise UsageError(f"item {row.pk} could not be parsed; mend it at its source, or dismiss it")
            items.retried(tx, row, by, _task_to_keep(tx, row))
        for agent in dict.fromkeys(row.agent for row in rows):
            state = tx.one(AgentRow, agent, lock=True)
            # One with slots takes them with its next run.
            tx.change(state, setback=None, wake_at=state.wake_at if state.next_slot else runtime.clock.now())
            if any(row.agent == agent and row.source == REPLIES for row in rows):
                tx.change(state, listen_at=runtime.clock.now())
            runtime.log(tx, agent, None, "retried", items=[row.pk for row in rows if row.agent == agent], by=by)
    return rows


def dismiss(runtime: Runtime, item_ids: Sequence[int], by: str) -> list[ItemRow]:
    """A person has dealt with these parked items, or does not want them."""
    with runtime.database.write() as tx:
        rows = _parked(tx, item_ids)
        for row in rows:
            items.dismissed(tx, row, by, runtime.clock.now())
            if task := _task_of(tx, row):
                _close(runtime, tx, task)
            runtime.log(tx, row.agent, None, "dismissed", item=row.pk, by=by)
        for agent in {row.agent for row in rows}:
            _forget_failed_runs(runtime, tx, agent)
    return rows


def undo_dismissal(runtime: Runtime, item_ids: Sequence[int], by: str) -> list[ItemRow]:
    """They are parked as they were. Their withdrawn drafts stay withdrawn, and a retry drafts anew."""
    with runtime.database.write() as tx:
        rows = _with_siblings(tx, item_ids, lambda row: row.dismissal is not None, "dismissed")
        for row in rows:
            if inbox.ledger_of(tx, row.agent, [row.identity]).get(row.identity, row).version != row.version:
                raise UsageError(f"item {row.pk} has changed at its source since, and its newer version stands for it")
            items.undismissed(tx, row)
            runtime.log(tx, row.agent, None, "undismissed", item=row.pk, by=by)
    return rows


def _forget_failed_runs(runtime: Runtime, tx: Transaction, agent: str) -> None:
    """With no work left, no run may come to close their incident."""
    if not any(inbox.count(tx, agent, state) for state in ("parked", "pending", "held")):
        standing = Incidents(runtime, tx, agent)
        for row in standing.open_now("run"):
            standing.drop(row)


def _task_of(tx: Transaction, row: ItemRow) -> TaskRow | None:
    return tx.get(TaskRow, row.task) if row.task else None


def _task_to_keep(tx: Transaction, row: ItemRow) -> int | None:
    """An open task is resumed. One that ended after acting on this item is shown to the next, so as not to repeat."""
    task = _task_of(tx, row)
    if task is None:
        return None
    acted = any(has_acted(done) and row.pk in done.about["items"] for done in outbox.of_task(tx, task.pk))
    return task.pk if acted or not task.closed else None


def _close(runtime: Runtime, tx: Transaction, task: TaskRow) -> None:
    """Nothing will resume it, so its drafts are withdrawn. A runner does what follows from that."""
    tx.change(task, closed=True)
    for row in outbox.of_task(tx, task.pk):
        if is_wholly_unsent(row := tx.one(EffectRow, row.id, lock=True)):
            states.cancelled(tx, row, error="its item was dismissed", next_at=runtime.clock.now())


def _parked(tx: Transaction, item_ids: Sequence[int]) -> list[ItemRow]:
    return _with_siblings(tx, item_ids, lambda row: row.state == "parked", "parked")


def _with_siblings(
    tx: Transaction, item_ids: Sequence[int], fits: Callable[[ItemRow], bool], how: str
) -> list[ItemRow]:
    """The items of one task are parked together, and so they leave together."""
    rows: dict[int, ItemRow] = {}
    for pk in item_ids:
        row = tx.get(ItemRow, pk, lock=True) if 0 < pk < 2**63 else None
        if row is None or not fits(row):
            found = f"item {pk} is {row.state}, not {how}" if row else f"there is no item {pk}"
            raise UsageError(f"{found}; `allswell status` lists the parked ones")
        task = _task_of(tx, row)
        siblings = [tx.get(ItemRow, other, lock=True) for other in (task.items if task else ())]
        rows |= {each.pk: each for each in (row, *siblings) if each and fits(each)}
    return list(rows.values())
