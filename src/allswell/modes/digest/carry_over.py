"""An edition that may or may not have arrived does not block the next, which carries its lines over, once."""

from collections.abc import Iterator

from allswell.agent.spec import AgentSpec
from allswell.inbox import states
from allswell.modes.digest.draft import Draft, DraftLine, items_in
from allswell.outbox import settling
from allswell.outbox.states import MOVES, superseded
from allswell.runtime.scope import Scope
from allswell.store import inbox, outbox
from allswell.store.rows import EffectRow
from allswell.store.transaction import Transaction


def in_doubt(tx: Transaction, agent: AgentSpec) -> list[EffectRow]:
    rows = (row for row in outbox.still_open(tx, agent.name) if row.kind == "edition" and row.state == "maybe_sent")
    return [row for row in rows if not (row.about.get("private") and agent.closed_to_private)]


def lines_of(editions: list[EffectRow]) -> list[DraftLine]:
    """Without those that were themselves carried over."""
    own: Iterator[DraftLine] = (
        line for edition in editions for line in edition.about["lines"] if not line.get("repeat")
    )
    return [{**line, "repeat": True} for line in own]


def confirm(tx: Transaction, draft: Draft, editions: list[EffectRow]) -> list[EffectRow]:
    """The editions that the draft still carries; the lines of the others are taken out of it.

    A person may have resolved one since. And with nothing new to say, there is no next edition to carry any.
    """
    has_news = any(not line.get("repeat") for line in draft["lines"])
    current = [tx.one(EffectRow, edition.id, lock=True) for edition in editions]
    carried = [edition for edition in current if has_news and edition.state == "maybe_sent"]
    its_items = set(items_in(lines_of(carried)))
    draft["lines"] = [line for line in draft["lines"] if not line.get("repeat") or line["items"][0] in its_items]
    return carried


def supersede(scope: Scope, tx: Transaction, old: EffectRow) -> None:
    """Call it once the new edition holds its items. Those left behind have had their second chance."""
    settling.finish(scope, tx, old, superseded)
    # The new edition's copies have its lines too, and one of these might otherwise arrive after them, unlabelled.
    origins, _ = MOVES["superseded"]
    for copy in outbox.of_run(tx, old.run or 0):
        if copy.about.get("of") == old.id and (copy := tx.one(EffectRow, copy.id, lock=True)).state in origins:
            settling.finish(scope, tx, copy, superseded, error="a later edition has its lines")
    rows = inbox.by_pk(tx, items_in(old.about["lines"]))
    behind = [row for row in rows if row.state == "held" and row.effect == old.id]
    states.parked(scope, tx, behind, "two editions with it may or may not have arrived", old.run)
