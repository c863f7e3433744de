"""Items of one conversation share a task and see what came before, and a newer one supersedes an unsent draft."""

from collections.abc import Mapping, Sequence

from allswell.runs import items, prompts, record, settling
from allswell.runs.queueing import key_for, occasion
from allswell.runs.runtime import Scope
from allswell.runs.work import Work
from allswell.store import inbox, outbox
from allswell.store.rows import OPEN, UNSETTLED, EffectRow, ItemRow, TaskRow
from allswell.store.transaction import Transaction
from allswell.text import compact, cut

MOST_IN_A_TASK, MOST_EARLIER = 20, 10
LONGEST_EARLIER = 2000


def task_for(work: Work, tx: Transaction, group: Sequence[ItemRow]) -> tuple[TaskRow, list[ItemRow]] | None:
    """The task that this run should work on for a conversation, with its items. `None` if it has to wait."""
    scope, run = work.scope, work.run
    if run.dry_run:
        return tx.add(TaskRow(run=run.pk, key=run.id, closed=True)), list(group)
    unsettled = inbox.in_conversation(tx, scope.agent.name, group[0].conversation, UNSETTLED)
    begun, newer = [row for row in unsettled if row.task], [row for row in unsettled if not row.task]
    resuming = any(row.state == "held" for row in group)
    if begun:
        task = tx.one(TaskRow, begun[0].task)
        begun = [row for row in begun if row.task == task.pk]
        effects = [tx.one(EffectRow, row.id, lock=True) for row in outbox.of_task(tx, task.pk)]
        under_way = any(row.state in OPEN and not settling.is_wholly_unsent(row) for row in effects)
        if under_way or not newer:
            return (_take_over(work, tx, task, effects), begun) if resuming or begun[0].state == "pending" else None
        newer = _supersede(work, tx, task, begun, effects) + newer
    if resuming or not newer:
        return None
    rows = sorted(_latest_versions(work, tx, newer), key=lambda row: (row.at, row.pk))[:MOST_IN_A_TASK]
    key = key_for(scope.agent.name, occasion(run), [row.pk for row in rows])
    task = tx.add(TaskRow(run=run.pk, key=key, items=[row.pk for row in rows]))
    inbox.change(tx, task.items, task=task.pk)
    return task, rows


def _take_over(work: Work, tx: Transaction, task: TaskRow, effects: Sequence[EffectRow]) -> TaskRow:
    """A retry resumes the same journal, in the run that pays for it."""
    if task.run == work.run.pk:
        return task
    for row in effects:
        if row.state in OPEN or row.next_at:
            outbox.move(tx, row, run=work.run.pk)
    record.conclude_again(tx, task.run, work.scope.now())
    return tx.change(task, run=work.run.pk)


def _supersede(
    work: Work, tx: Transaction, task: TaskRow, begun: list[ItemRow], effects: Sequence[EffectRow]
) -> list[ItemRow]:
    """End the old task. Its items join the new one, unless it has already acted on them."""
    scope = work.scope
    settling.close_task(scope, tx, task, "a newer message came", "superseded")
    if any(row.counted and row.state == "confirmed" for row in effects):
        items.settle(scope, tx, begun, "handled", "acted on; then a newer message came", task.run)
        return []
    inbox.change(tx, task.items, state="pending", task=None, reason="")
    return begun


def _latest_versions(work: Work, tx: Transaction, rows: Sequence[ItemRow]) -> list[ItemRow]:
    latest = {row.identity: row for row in sorted(rows, key=lambda row: row.pk)}
    older = [row for row in rows if latest[row.identity] is not row]
    items.settle(work.scope, tx, older, "replaced", "a newer version came", work.run.pk)
    return list(latest.values())


def prompt(scope: Scope, ids: Mapping[str, ItemRow]) -> str:
    agent, rows = scope.agent, list(ids.values())
    assert agent.model
    # In characters, at about three a token: the items may fill a third of the context, and the past a sixth.
    room = agent.model.window() - agent.limits.output
    current = prompts.items(
        agent, scope.now(), (prompts.item(agent, row, name, room // len(rows)) for name, row in ids.items())
    )
    with scope.database.read() as tx:
        past = inbox.in_conversation(tx, agent.name, rows[0].conversation, ("handled", "skipped", "resolved", "parked"))
        past = past[-MOST_EARLIER:]
        longest = min(LONGEST_EARLIER, room // (4 * len(past) or 1))
        lines = []
        for row, following in zip(past, [*past[1:], None], strict=False):
            lines.append(prompts.item(agent, row, None, longest))
            if row.task and (following is None or following.task != row.task):
                done = [
                    effect for effect in outbox.of_task(tx, row.task) if effect.counted and effect.state == "confirmed"
                ]
                lines += [_what_was_done(effect, longest) for effect in done]
    return "\n".join(["Earlier in this conversation, for context only:", *lines, "", current]) if lines else current


def _what_was_done(row: EffectRow, longest: int) -> str:
    if row.message:
        return compact({"you_sent": cut(row.message.get("body", ""), longest), "to": row.action})
    return compact({"you_called": row.action, "with": cut(compact(row.parts[0]), longest)})
