"""What the reader has asked for, and the messages that they can answer."""

from datetime import datetime

from sqlalchemy import bindparam, case, func, select

from allswell.store.rows import REPLIES, EffectRow, ItemRow, NoteRow
from allswell.store.tables import inbox, notes, outbox
from allswell.store.transaction import Transaction
from allswell.text import Json

_OPEN = notes.select().where(notes.c.agent == bindparam("agent"), notes.c.closed_at.is_(None)).order_by(notes.c.pk)
_UNANSWERED = (
    inbox.select()
    .where(inbox.c.agent == bindparam("agent"), inbox.c.state == "pending", inbox.c.source == REPLIES)
    .order_by(inbox.c.pk)
)
# An edition's own `about` is its whole draft, which is not worth loading twice a minute.
_ABOUT = case((outbox.c.kind.in_(("copy", "reply")), outbox.c.about)).label("about")
_ANSWERABLE = (
    select(outbox.c.id, _ABOUT, outbox.c.key, outbox.c.receipts, outbox.c.created_at)
    .where(
        outbox.c.created_at >= bindparam("since"),
        outbox.c.agent + "" == bindparam("agent"),
        outbox.c.action == bindparam("destination"),
        outbox.c.kind.in_(("edition", "all_clear", "copy", "reply")),
        outbox.c.tried_at.is_not(None) | (outbox.c.state + "" == "confirmed"),  # A part may have arrived.
    )
    .order_by(outbox.c.created_at.desc())
    .limit(bindparam("most"))
)
_MAY_HAVE_ARRIVED = ("confirmed", "maybe_sent", "superseded")


def in_force(tx: Transaction, agent: str) -> list[NoteRow]:
    """Oldest first."""
    return tx.quick_all(NoteRow, _OPEN, agent=agent)


def next_number(tx: Transaction, agent: str) -> int:
    """None is given twice, so that a late `forget 3` cannot hit another note."""
    tx.take_turn(f"notes of {agent}")
    return (tx.execute(select(func.max(notes.c.number)).where(notes.c.agent == agent)).scalar() or 0) + 1


def close(tx: Transaction, row: NoteRow, now: datetime) -> None:
    tx.change(row, closed_at=now, text="", conversations=[], versions={})


def unanswered(tx: Transaction, agent: str) -> list[ItemRow]:
    """The replies that wait, in the order in which they came."""
    return tx.quick_all(ItemRow, _UNANSWERED, agent=agent)


def latest_edition(tx: Transaction, agent: str) -> EffectRow | None:
    wanted = (outbox.c.agent == agent, outbox.c.kind == "edition", outbox.c.state.in_(_MAY_HAVE_ARRIVED))
    query = outbox.select().where(*wanted).order_by(outbox.c.created_at.desc(), outbox.c.run.desc())
    return tx.first(EffectRow, query.limit(1))


def answerable(
    tx: Transaction, agent: str, destination: str, since: datetime, most: int
) -> list[tuple[str, str, list[Json], datetime]]:
    """Newest first, each as the edition that it is, copies or follows; then its key, receipts and time."""
    found = tx.quick_rows(_ANSWERABLE, agent=agent, destination=destination, since=since, most=most)
    return [(of.get("of") or of["edition"] if of else own, key, receipts, at) for own, of, key, receipts, at in found]
