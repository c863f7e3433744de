"""Takes back the times that a clock which ran ahead has left in the future. History stays as it was written."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Column, ColumnElement, func, select

from allswell.store import outbox as effects
from allswell.store.rows import CursorRow
from allswell.store.tables import agents, cursors, inbox, incidents, ledger, outbox, runs, spend
from allswell.store.transaction import Transaction

# How far back a read or a look-up goes if nothing shows when the clock was last right.
UNKNOWN_GAP = timedelta(days=1)
# A budget that opens this much late is better than one that opens early, if it is the new time that is wrong.
SPEND_STAYS_FOR = timedelta(hours=3)
LONGEST_REMINDER = timedelta(days=7)


def take_back(tx: Transaction, now: datetime, drift: timedelta) -> list[str]:
    """Returns the agents that ran while the clock was ahead.

    With a `drift`, a time in the past may also be that much too late. Reading or looking from earlier does no harm.
    """

    def set_where(condition: ColumnElement[bool], column: Column[Any], value: object, **more: object) -> None:
        tx.execute(column.table.update().where(condition).values({column.name: value, **more}))

    # What happened under the wrong clock really happened after this, so reading on from here misses nothing.
    last_right = tx.execute(
        select(func.max(runs.c.started_at)).where(runs.c.started_at <= now, ~runs.c.dry_run)
    ).scalar()
    last_right = last_right or now - UNKNOWN_GAP
    for cursor in tx.all(CursorRow, cursors.select().where(cursors.c.good_at.is_not(None))) if drift else ():
        tx.change(cursor, good_at=cursor.good_at and cursor.good_at - drift)
    for row in effects.still_open(tx):
        if drift:
            row = effects.change(tx, row, not_before=row.not_before - drift)
        if (ahead := row.created_at - now) > timedelta():
            row = effects.change(tx, row, expires_at=row.expires_at - ahead, not_before=min(row.not_before, last_right))
        if row.next_at and row.next_at > now:
            effects.change(tx, row, next_at=row.expires_at if row.state == "awaiting_approval" else now)

    set_where(cursors.c.first_at > now, cursors.c.began_ahead, True, first_at=last_right, good_at=None, announced=False)
    set_where(
        (incidents.c.told_at > now) & incidents.c.due_at.is_not(None), incidents.c.due_at, now + timedelta(hours=6)
    )
    set_where((incidents.c.due_at > now) & (incidents.c.told == 0), incidents.c.due_at, now)
    # One that was said again while in doubt has no time of telling to give it away.
    set_where(incidents.c.due_at > now + LONGEST_REMINDER, incidents.c.due_at, now)
    set_where(agents.c.paused_until > now, agents.c.paused, True)
    set_where(agents.c.setback.is_not(None), agents.c.setback, None)
    for column in (cursors.c.good_at, cursors.c.reached, cursors.c.joined, inbox.c.after, agents.c.answered_to):
        set_where(column > now, column, last_right)
    for column in (
        *(outbox.c.created_at, outbox.c.tried_at, outbox.c.decided_at),
        *(cursors.c.read_at, cursors.c.item_at, inbox.c.read_at, ledger.c.reported_at, ledger.c.first_reported_at),
        *(incidents.c.opened_at, incidents.c.told_at, incidents.c.closed_at),
        *(agents.c.wake_at, agents.c.first_seen, agents.c.tidied_at, agents.c.mention_pause_at, runs.c.retry_at),
        agents.c.listen_at,
    ):
        set_where(column > now, column, now)
    set_where(spend.c.at > now + SPEND_STAYS_FOR, spend.c.at, now)
    return sorted(tx.execute(select(runs.c.agent).where(runs.c.started_at > now).distinct()).scalars())


def move_spend_on(tx: Transaction, since: datetime, by: timedelta, now: datetime) -> None:
    """The calls and effects that count against a budget."""
    for key, time, *more in ((spend.c.pk, spend.c.at), (outbox.c.id, outbox.c.created_at, outbox.c.counted)):
        for which, at in tx.execute(select(key, time).where(time >= since, time < now, *more)).all():
            tx.execute(time.table.update().where(key == which).values({time.name: min(at + by, now)}))
