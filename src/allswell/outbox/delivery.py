"""Sends the rows that belong to no running task: editions, answers, their copies and all-clear lines."""

import contextlib
from collections.abc import Container

from allswell.outbox.courier import BeforeSending, Courier
from allswell.outbox.messages import addressed, message_of
from allswell.protocols.destination import Destination
from allswell.runtime.scope import Scope
from allswell.runtime.work import Work
from allswell.store import inbox, outbox
from allswell.store.rows import EffectRow, TaskRow
from allswell.text import fingerprint


async def deliver(work: Work, waited: Container[str]) -> None:
    """The row of record goes first. If it fails its copies still go: that is what they are for."""
    scope, run = work.scope, work.run
    with scope.database.read() as tx:
        rows = [row for row in outbox.of_run(tx, run.pk) if row.next_at or row.state == "maybe_sent"]
        rows = [row for row in rows if row.task is None or not work.mode.will_resume(tx, tx.one(TaskRow, row.task))]
    for stale in sorted(rows, key=lambda row: row.kind == "copy"):
        with scope.database.read() as tx:
            row = tx.one(EffectRow, stale.id)
        check = work.mode.check_after_waiting(row) if row.id in waited else None
        scope.progress(run, "sending", to=row.action)
        destination = work.mode.destination_of(scope.agent, row)
        if destination and row.id in waited and not destination.allow_private:
            # The file may have changed since the message was written.
            with scope.database.read() as tx:
                destination = (
                    None if any(item.data.get("private") for item in inbox.of_run(tx, run.pk)) else destination
                )
        await courier_for(scope, row, destination, check).carry(at_once=work.at_once)


def courier_for(
    scope: Scope, row: EffectRow, destination: Destination | None, check: BeforeSending | None = None
) -> Courier:
    """Until it is frozen a message follows the file, so that mending a wrong channel mends what is waiting too."""
    if destination is None:
        return Courier(scope, row, None)
    message = message_of(row)
    if fingerprint(destination.recipient(message.origin)) == row.recipient_hash:
        return Courier(scope, row, destination, check)
    if row.frozen or row.state != "ready":
        return Courier(scope, row, None)
    courier = Courier(scope, row, destination, check)
    with contextlib.suppress(outbox.Overtaken):
        courier.move(**addressed(destination, message))
    return courier
