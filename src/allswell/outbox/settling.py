"""The settle stage: what follows when an outbox row ends. Only a confirmed effect settles its items."""

from datetime import datetime
from typing import Any

from allswell.inbox import reminders
from allswell.inbox import states as items
from allswell.outbox import states
from allswell.outbox.messages import as_text, message_of
from allswell.outbox.queueing import in_words
from allswell.redaction import redact
from allswell.runtime import record
from allswell.runtime.incidents import Incidents, key_of, of_tool
from allswell.runtime.scope import Scope
from allswell.runtime.timekeeping import TOLERANCE
from allswell.store import inbox, outbox
from allswell.store.incidents import about_effect
from allswell.store.rows import AgentRow, CursorRow, EffectRow, RunRow, TaskRow
from allswell.store.transaction import Transaction


def finish(scope: Scope, tx: Transaction, row: EffectRow, move: states.Move, **values: Any) -> EffectRow:
    row = move(tx, row, next_at=None, **values)
    state, run = row.state, tx.get(RunRow, row.run) if row.run else None
    scope.runtime.log(
        tx, row.agent, run.id if run else None, "effect", id=row.id, action=row.action, of=row.kind, state=state
    )
    if row.kind == "notice":
        return row
    _tell(scope, tx, row)
    if row.kind == "edition" and state != "superseded":
        _settle_edition(scope, tx, row)
    if row.kind == "reply":
        _settle_reply(scope, tx, row)
    if state == "confirmed":
        _note_delivery(scope, tx, row)
    elif row.kind in ("edition", "answer", "all_clear") and state != "superseded":
        _withdraw_copies(scope, tx, row)
    record.conclude_again(tx, row.run, scope.now())
    return row


def is_wholly_unsent(row: EffectRow) -> bool:
    return row.state in ("awaiting_approval", "ready") and not row.receipts


def _tell(scope: Scope, tx: Transaction, row: EffectRow) -> None:
    incidents, words = Incidents(scope.runtime, tx, row.agent), scope.words
    incidents.withdraw(row.id)
    if row.state == "confirmed":
        if warnings := [redact(str(receipt["warning"])) for receipt in row.receipts if receipt.get("warning")]:
            incidents.note("ended", row.id, words("receipt_warning", name=row.action, warning="; ".join(warnings)))
        for fault in incidents.open_now("run") if row.kind == "tool" else ():
            if fault.key == key_of("run", of_tool(row.action)) and fault.told:
                incidents.close(fault)
        if row.notify:
            incidents.note("acted", row.id, words("acted", action=in_words(scope, row)))
    elif row.decision and row.about.get("overtaken"):
        if "answered_item" not in row.about:  # That is not drafted again, and the reader is told in their thread.
            incidents.note("ended", row.id, words("overtaken", name=row.action, id=row.id))
    elif _lets_down_its_approver(tx, row):
        incidents.note("ended", row.id, words("not_carried_out", name=row.action, id=row.id, error=row.error))
    elif row.task:
        return  # Its task says what follows from that.
    elif row.state == "expired" and not row.attempts:
        incidents.note("ended", row.id, words("expired", name=row.action, id=row.id))
    elif row.state in ("expired", "refused"):
        incidents.note("ended", row.id, words("not_carried_out", name=row.action, id=row.id, error=row.error))


def _lets_down_its_approver(tx: Transaction, row: EffectRow) -> bool:
    """Nothing else would say so: a task may end without a word of the tool, and a copy has no items to park."""
    endings = (("tool", "refused"), ("tool", "cancelled"), ("copy", "cancelled"), ("copy", "superseded"))
    if (row.kind, row.state) not in endings or row.about.get("resolved"):
        return False
    # One that was held for a veto was announced as going to be done.
    return row.decision is not None or (row.state == "refused" and bool(about_effect(tx, row.id)))


def _settle_edition(scope: Scope, tx: Transaction, row: EffectRow) -> None:
    lines = {pk: line for line in row.about["lines"] for pk in line["items"]}
    held = [item for item in inbox.by_pk(tx, list(lines)) if item.state == "held" and item.effect == row.id]
    if row.state == "confirmed":
        # One that got only a link in the closing line is not brought back as a reminder.
        linked = {pk for pk, line in lines.items() if line.get("kind") == "linked"}
        for item in held:
            settle = items.skipped if item.pk in linked else items.reported
            settle(scope, tx, [item], lines[item.pk]["text"], row.run)
        reminders.record(scope, tx, [item for item in held if item.pk not in linked], lines)
    elif row.state == "rejected":
        items.skipped(scope, tx, held, f"{row.decided_by} rejected its edition", row.run)
    elif row.state == "expired" or _may_have_been_read(tx, row):
        # Some may have reached the reader already, so a new edition could repeat them unannounced.
        items.parked(scope, tx, held, f"its edition was {row.state}: {row.error}", row.run)
    elif row.state == "refused" and not row.about.get("conflict"):
        items.failed(scope, tx, held, f"its edition was refused: {row.error}", row.run)
    else:
        items.released(tx, held, reason="its edition was withdrawn")


def _settle_reply(scope: Scope, tx: Transaction, row: EffectRow) -> None:
    for item in inbox.by_pk(tx, row.about.get("items", [])):
        if item.state != "held" or item.effect != row.id:
            continue
        if row.state == "confirmed":
            items.handled(scope, tx, [item], item.reason, row.run)
        elif row.state == "rejected":
            items.skipped(scope, tx, [item], f"{row.decided_by} rejected its answer", row.run)
        else:
            items.parked(scope, tx, [item], f"its answer was {row.state}: {row.error}", row.run)


def _may_have_been_read(tx: Transaction, edition: EffectRow) -> bool:
    """In part, in a copy, or in the edition that it carried over."""
    copies = [row for row in outbox.of_run(tx, edition.run or 0) if row.about.get("of") == edition.id]
    has_left = any(row.receipts for row in (edition, *copies))
    in_doubt = any(copy.state in ("sending", "maybe_sent") for copy in copies)
    return has_left or in_doubt or any(line.get("repeat") for line in edition.about["lines"])


def _note_delivery(scope: Scope, tx: Transaction, row: EffectRow) -> None:
    if row.kind in ("edition", "answer"):
        tx.after_commit.append(lambda: scope.delivered.append(as_text(message_of(row))))
    for source, target in row.about.get("first_run", ()):
        if cursor := tx.get(CursorRow, row.agent, source, target):  # Its source may have been renamed since.
            tx.change(cursor, announced=True)
    if "period_end" in row.about:
        cover_to(scope, tx, datetime.fromisoformat(row.about["period_end"]), answer=message_of(row).body)


def cover_to(scope: Scope, tx: Transaction, end: datetime, **values: Any) -> None:
    """A period that ends in the future is from a clock that was ahead, so the next one covers it again."""
    state = tx.one(AgentRow, scope.agent.name)
    if (state.answered_to or end) <= end <= scope.now() + TOLERANCE:
        tx.change(state, answered_to=end, **values)


def _withdraw_copies(scope: Scope, tx: Transaction, row: EffectRow) -> None:
    for copy in outbox.of_run(tx, row.run or 0):
        if copy.about.get("of") == row.id and is_wholly_unsent(copy):
            finish(scope, tx, copy, states.cancelled, error=f"the message that it copies was {row.state}")


def close_task(scope: Scope, tx: Transaction, task: TaskRow, why: str, move: states.Move = states.cancelled) -> None:
    tx.change(task, closed=True)
    withdraw_unsent(scope, tx, task, why, move)


def withdraw_unsent(
    scope: Scope, tx: Transaction, task: TaskRow, why: str, move: states.Move = states.cancelled
) -> None:
    """What may have left stays, for a look-up or a person."""
    for row in outbox.of_task(tx, task.pk):
        if is_wholly_unsent(row := tx.one(EffectRow, row.id, lock=True)):
            finish(scope, tx, row, move, error=why)
