"""Cursors, the inbox and the ledger."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import BindParameter, ColumnElement, bindparam, func, select

from allswell.store.rows import REPLIES, UNSETTLED, CursorRow, ItemRow, ItemState, LedgerRow, TaskRow
from allswell.store.tables import cursors, inbox, ledger
from allswell.store.transaction import Transaction, without_state

T = TypeVar("T")

MOST_REMINDERS = 10_000

_CURSORS = cursors.select().where(cursors.c.agent == bindparam("agent"))
_KNOWN_AS = _CURSORS.with_only_columns(cursors.c.known_as).where(cursors.c.target == bindparam("target"))
_IN_STATE = (inbox.c.agent == bindparam("agent")) & (inbox.c.state == bindparam("state"))
_COUNT = select(func.count()).where(_IN_STATE)
_ITEMS = inbox.select().where(_IN_STATE).order_by(inbox.c.to_me.desc(), inbox.c.at, inbox.c.pk).limit(bindparam("most"))
_NEWS, _COUNT_NEWS = _ITEMS.where(inbox.c.source != REPLIES), _COUNT.where(inbox.c.source != REPLIES)
_CONVERSATION = (
    inbox.select()
    .where(inbox.c.conversation == bindparam("key"), inbox.c.agent == bindparam("agent"))
    # Written so that the planner goes by conversation, and not through all items in a state.
    .where((inbox.c.state + "").in_(bindparam("states", expanding=True)))
    .order_by(inbox.c.pk)
)
_BOOKMARKS = (
    select(inbox.c.source, inbox.c.target, func.min(inbox.c.after))
    .where(inbox.c.agent == bindparam("agent"), (inbox.c.state == "pending") | (inbox.c.state == "held"))
    .group_by(inbox.c.source, inbox.c.target)
)
_SOME: BindParameter[Any] = bindparam("some", expanding=True)
_BY_PK = inbox.select().where(inbox.c.pk.in_(_SOME))
_OF_RUN = inbox.select().where(inbox.c.run == bindparam("run"))
_CHANGE = inbox.update().where(inbox.c.pk.in_(_SOME))
# Written so that the planner goes by key, and not through all items in a state.
_MOVE = _CHANGE.where((inbox.c.state + "").in_(bindparam("origins", expanding=True))).returning(inbox.c.pk)
_VERSIONS = inbox.select().where(inbox.c.agent == bindparam("agent"), inbox.c.identity.in_(_SOME))
_LEDGER = ledger.select().where(ledger.c.agent == bindparam("agent"), ledger.c.identity.in_(_SOME))


def cursors_of(tx: Transaction, agent: str) -> dict[tuple[str, str], CursorRow]:
    return {(row.source, row.target): row for row in tx.quick_all(CursorRow, _CURSORS, agent=agent)}


def former_names(tx: Transaction, agent: str, target: str) -> set[str]:
    return {name for (name,) in tx.quick_rows(_KNOWN_AS, agent=agent, target=target) if name}


def rename_sources(tx: Transaction, agent: str, moves: Mapping[str, str]) -> None:
    """By way of names that no source can have, since two may swap."""
    for old in moves:
        its = (cursors.c.agent == agent, cursors.c.source == old, cursors.c.known_as.is_(None))
        tx.execute(cursors.update().where(*its).values(known_as=old))
    for old, new in (*((old, f" {old}") for old in moves), *((f" {old}", new) for old, new in moves.items())):
        for table in (cursors, inbox):
            tx.execute(table.update().where(table.c.agent == agent, table.c.source == old).values(source=new))


def unsettled_after(tx: Transaction, agent: str) -> dict[tuple[str, str], datetime]:
    """The bookmark of each target that has unsettled items. For the others it is their last good read."""
    return {(source, target): after for source, target, after in tx.quick_rows(_BOOKMARKS, agent=agent)}


def items(tx: Transaction, agent: str, state: ItemState, most: int) -> list[ItemRow]:
    """Those addressed to the reader first, then the oldest."""
    return tx.quick_all(ItemRow, _ITEMS, agent=agent, state=state, most=most)


def pending(
    tx: Transaction, agent: str, most: int, but: Sequence[tuple[str, str]], asleep: Sequence[str] = ()
) -> tuple[list[ItemRow], int]:
    """The first `most` from sources in the order of `items`, and how many there are.

    `but` leaves out these targets, and `asleep` these conversations.
    """
    others: list[ColumnElement[bool]] = [
        (inbox.c.source != source) | (inbox.c.target != target) for source, target in but
    ]
    others += [inbox.c.conversation.not_in(asleep)] if asleep else []
    first, every = (_NEWS.where(*others), _COUNT_NEWS.where(*others)) if others else (_NEWS, _COUNT_NEWS)
    rows = (tx.all if others else tx.quick_all)(ItemRow, first, agent=agent, state="pending", most=most)
    if len(rows) < most:
        return rows, len(rows)
    # Reminders cost no model call, so they do not count against `most`. They would keep the news out for ever.
    news = tx.all(ItemRow, first.where(inbox.c.reminder.is_(None)), agent=agent, state="pending", most=most)
    again = first.where(inbox.c.reminder.is_not(None))
    rows = news + tx.all(ItemRow, again, agent=agent, state="pending", most=MOST_REMINDERS)
    return rows, tx.execute(every, agent=agent, state="pending").scalar_one()


def count(tx: Transaction, agent: str, state: ItemState) -> int:
    return int(tx.quick_rows(_COUNT, agent=agent, state=state)[0][0])


def by_pk(tx: Transaction, pks: Sequence[int]) -> list[ItemRow]:
    """In the order given."""
    found = {row.pk: row for some in slices(pks) for row in tx.quick_all(ItemRow, _BY_PK, some=some)}
    return [found[pk] for pk in pks if pk in found]


def still_with(tx: Transaction, task: TaskRow) -> list[ItemRow]:
    """Its items that are neither settled nor in a message. A task that a later run takes over may have both kinds."""
    return [row for row in by_pk(tx, task.items) if row.state in UNSETTLED and row.effect is None]


def of_run(tx: Transaction, run: int) -> list[ItemRow]:
    return tx.quick_all(ItemRow, _OF_RUN, run=run)


def versions(tx: Transaction, agent: str, identities: Sequence[str]) -> list[ItemRow]:
    return [row for some in slices(identities) for row in tx.quick_all(ItemRow, _VERSIONS, agent=agent, some=some)]


def in_conversation(tx: Transaction, agent: str, key: str, states: Sequence[ItemState]) -> list[ItemRow]:
    """Oldest first."""
    return tx.quick_all(ItemRow, _CONVERSATION, agent=agent, key=key, states=states)


def change(tx: Transaction, pks: Sequence[int], **values: Any) -> None:
    for some in slices(pks):
        tx.quick(_CHANGE, some=some, **without_state(values))


def move(
    tx: Transaction, pks: Sequence[int], origins: Sequence[ItemState], state: ItemState, **values: Any
) -> list[ItemState]:
    """For `inbox/states.py` alone. Returns the states of those that were not in one of `origins`, and so stay."""
    unmoved: list[ItemState] = []
    for some in slices(pks):
        moved = {pk for (pk,) in tx.quick_rows(_MOVE, some=some, origins=origins, state=state, **values)}
        unmoved += [row.state for row in by_pk(tx, [pk for pk in some if pk not in moved])]
    return unmoved


def ledger_of(tx: Transaction, agent: str, identities: Sequence[str]) -> dict[str, LedgerRow]:
    found = (tx.quick_all(LedgerRow, _LEDGER, agent=agent, some=some) for some in slices(identities))
    return {row.identity: row for rows in found for row in rows}


def still_open(tx: Transaction, agent: str, reported_before: datetime) -> list[LedgerRow]:
    wanted = (ledger.c.agent == agent, ledger.c.open_item.is_not(None), ledger.c.reported_at <= reported_before)
    return tx.all(LedgerRow, ledger.select().where(*wanted))


def slices(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Both engines limit the parameters of one statement."""
    return (values[start : start + 500] for start in range(0, len(values), 500))
