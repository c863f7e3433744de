"""What an owner does to an agent from outside a run: pause it, or deal with its parked items."""

from collections.abc import Sequence

from allswell.errors import UsageError
from allswell.runs.items import UNPARSABLE
from allswell.runs.runtime import Runtime
from allswell.store.rows import AgentRow, ItemRow, TaskRow
from allswell.store.transaction import Transaction


def set_paused(runtime: Runtime, agent: str, paused: bool, by: str) -> None:
    """A paused agent skips its slots and sends only notices. Events are still stored, and a run by hand still runs."""
    with runtime.database.write() as tx:
        tx.add_if_new(AgentRow(name=agent, first_seen=runtime.clock.now()))
        tx.change(tx.one(AgentRow, agent, lock=True), paused=paused)
        runtime.log(tx, agent, None, "paused" if paused else "resumed", by=by)


def retry(runtime: Runtime, item_ids: Sequence[int], by: str) -> list[ItemRow]:
    """Make parked items pending again. One whose task was cut short goes on from its journal."""
    with runtime.database.write() as tx:
        rows = _parked(tx, item_ids)
        for row in rows:
            if row.version.startswith(UNPARSABLE):
                raise UsageError(f"item {row.pk} could not be parsed; mend it at its source, or dismiss it")
            task = tx.get(TaskRow, row.task) if row.task else None
            resumable = task.pk if task and not task.closed else None
            tx.change(row, state="pending", reason=f"{by} asked for a retry", failures=0, task=resumable, effect=None)
        for agent in dict.fromkeys(row.agent for row in rows):
            state = tx.one(AgentRow, agent, lock=True)
            # One with slots takes them with its next run.
            tx.change(state, setback=None, wake_at=state.wake_at if state.next_slot else runtime.clock.now())
            runtime.log(tx, agent, None, "retried", items=[row.pk for row in rows if row.agent == agent], by=by)
    return rows


def dismiss(runtime: Runtime, item_ids: Sequence[int], by: str) -> list[ItemRow]:
    """A person has dealt with these parked items, or does not want them."""
    with runtime.database.write() as tx:
        rows = _parked(tx, item_ids)
        for row in rows:
            reason = f"{by} dismissed it when it was parked: {row.reason}"
            tx.change(row, state="skipped", reason=reason, settled_at=runtime.clock.now())
            runtime.log(tx, row.agent, None, "dismissed", item=row.pk, by=by)
    return rows


def _parked(tx: Transaction, item_ids: Sequence[int]) -> list[ItemRow]:
    """The items of one task are parked together, and so they leave together."""
    rows: dict[int, ItemRow] = {}
    for pk in item_ids:
        row = tx.get(ItemRow, pk, lock=True) if 0 < pk < 2**63 else None
        if row is None or row.state != "parked":
            found = f"item {pk} is {row.state}, not parked" if row else f"there is no item {pk}"
            raise UsageError(f"{found}; `allswell status` lists the parked ones")
        task = tx.get(TaskRow, row.task) if row.task else None
        siblings = [tx.get(ItemRow, other, lock=True) for other in (task.items if task else ())]
        rows |= {each.pk: each for each in (row, *siblings) if each and each.state == "parked"}
    return list(rows.values())
