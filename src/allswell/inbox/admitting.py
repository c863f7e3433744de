"""Lets what was read into the inbox, once."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from allswell.errors import describe
from allswell.inbox import quieting, states
from allswell.inbox.items import stored
from allswell.protocols.source import Item, Source, Unparsable
from allswell.redaction import redact
from allswell.store import inbox
from allswell.store.copies import unfinished
from allswell.store.rows import CursorRow, ItemRow, LedgerRow
from allswell.store.transaction import Transaction
from allswell.text import fingerprint, plain, shorten

HANDLED_A_DAY = 5


@dataclass
class Admitted:
    new: int = 0
    """Ignored and parked ones too."""
    ignored: int = 0
    parked: list[ItemRow] = field(default_factory=list)


def admit(
    tx: Transaction,
    source: Source,
    cursor: CursorRow,
    found: Iterable[Item | Unparsable],
    now: datetime,
    after: datetime,
) -> Admitted:
    """Drop repeats and store the rest. A repeat is judged against an item's latest version only."""
    latest = {row.identity: row for row in (_row(source, cursor, each, now, after) for each in found)}
    known = inbox.ledger_of(tx, cursor.agent, list(latest))
    rows = [row for row in latest.values() if row.identity not in known or known[row.identity].version != row.version]
    changed = [row.identity for row in rows if row.identity in known]
    earlier: defaultdict[str, list[ItemRow]] = defaultdict(list)
    for row in inbox.versions(tx, cursor.agent, changed):
        earlier[row.identity].append(row)

    rows = [_succeed(tx, row, earlier[row.identity], now) for row in rows]
    if rows and (until := unfinished.forgot_until(tx)) and after < until <= now:
        rows = [row if _came_after(row, until) else dataclasses.replace(row, unsure=True) for row in rows]
    if rows and (muted := quieting.muted(tx, cursor.agent)):
        rows = [
            states.matched_a_rule(row, muted[row.conversation])
            if row.state == "pending" and row.conversation in muted
            else row
            for row in rows
        ]
    tx.add_all(rows)
    tx.add_all(
        [LedgerRow(agent=r.agent, identity=r.identity, version=r.version) for r in rows if r.identity not in known]
    )
    for row in rows:
        if row.identity in known:
            tx.change(known[row.identity], version=row.version)
    ignored = sum(row.state == "ignored" for row in rows)
    return Admitted(len(rows), ignored, [row for row in rows if row.state == "parked"])


def _row(source: Source, cursor: CursorRow, found: Item | Unparsable, now: datetime, after: datetime) -> ItemRow:
    name = cursor.known_as or cursor.source
    identity = fingerprint([name, cursor.target, found.id])
    row = functools.partial(
        ItemRow,
        agent=cursor.agent,
        source=cursor.source,
        target=cursor.target,
        identity=identity,
        read_at=now,
        after=after,
    )
    if isinstance(found, Item):
        try:
            data = stored(found)
            rule = next((rule for rule in source.ignore if rule.matches(found)), None)
        except Exception as error:
            found = Unparsable(str(found.id), describe(error))
        else:
            new = row(
                version=fingerprint(found.version or [found.title, found.text, found.tags]),
                conversation=fingerprint([name, cursor.target, found.conversation or found.id]),
                data=data,
                to_me=bool(found.to_me),
                at=datetime.fromisoformat(data["at"]) if "at" in data else now,
            )
            return states.matched_a_rule(new, f"rule {rule}") if rule else states.read(new)
    version, data = f"unparsable:{fingerprint(found.version)}", stored(Item(id=str(found.id)))
    new = row(version=version, conversation=identity, data=data, at=now, trouble="unparsable")
    return states.unfit(new, shorten(plain(redact(found.reason)), 300))


def _came_after(row: ItemRow, moment: datetime) -> bool:
    return "at" in row.data and moment < row.at <= row.read_at


def _succeed(tx: Transaction, row: ItemRow, earlier: Sequence[ItemRow], now: datetime) -> ItemRow:
    """A new version takes the place of one that nobody has started on, and inherits its claim on the reader."""
    if row.state != "pending":
        return row
    for old in earlier:
        if old.state == "parked" or (old.state == "pending" and old.task is None):
            states.replaced(tx, [old], now)
            if old.state == "pending" and not old.reminder:
                # What others said in the old version is still news, whoever wrote last.
                data = {k: v for k, v in row.data.items() if k not in ("from_me", "bot") or old.data.get(k)}
                row = dataclasses.replace(row, data=data, to_me=row.to_me or old.to_me, after=min(row.after, old.after))
    today = [
        old for old in earlier if old.state == "handled" and abs(now - (old.settled_at or now)) < timedelta(days=1)
    ]
    if len(today) >= HANDLED_A_DAY:
        return states.unfit(row, f"handled {len(today)} times within a day, which looks like a loop")
    return row
