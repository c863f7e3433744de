"""What the check just before sending does to an edition."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import cast

from allswell.errors import describe
from allswell.inbox import items, states
from allswell.inbox.recheck import Rechecked, recheck
from allswell.loop.steps import Stopped
from allswell.modes.digest import by_rule
from allswell.modes.digest.draft import Draft, DraftLine, items_in, line_about
from allswell.modes.digest.edition import compose
from allswell.outbox import settling
from allswell.outbox.courier import GIVE_UP_AFTER, Courier
from allswell.outbox.messages import addressed, as_text, message_of
from allswell.outbox.states import cancelled
from allswell.runtime.scope import Scope
from allswell.store import inbox, outbox
from allswell.store.rows import ItemRow, RunRow
from allswell.store.transaction import Transaction


async def before_choosing(scope: Scope, rows: Sequence[ItemRow]) -> Rechecked:
    """An item whose check has failed before is not paid for again until a check of it works."""
    again = [row for row in rows if row.trouble == "unchecked"]
    return dataclasses.replace(await recheck(scope, again), standing={}) if again else Rechecked()


def trouble(rows: Mapping[int, ItemRow], found: Rechecked, unchecked: Sequence[ItemRow]) -> Stopped:
    first, error = next(iter(found.unknown.items()))
    example = f"{items.names_of([rows[first]])} in {rows[first].source}: {describe(error)}"
    return Stopped(
        outcome="partial",
        detail=f"{len(unchecked)} of the items could not be checked at the source ({example})",
        reason="outage" if all(error.passing for error in found.unknown.values()) else "task",
    )


def apply(scope: Scope, draft: Draft, rows: Mapping[int, ItemRow], found: Rechecked) -> list[ItemRow]:
    """Take out what is resolved or could not be checked. Returns the items that are out but still pending."""
    resolved = {row.pk for row in found.resolved}
    lines, unchecked = list[DraftLine](), set[int]()
    for line in draft["lines"]:
        left = [pk for pk in line["items"] if pk not in resolved]
        # A line that is carried over has this one chance, so it goes unchecked, with no state beside it.
        if any(pk in found.unknown for pk in left) and not line.get("repeat"):
            # A sentence waits whole. A line by code can do without an item.
            waiting = {pk for pk in left if pk in found.unknown or line.get("kind", "chosen") == "chosen"}
            unchecked.update(waiting)
            left = [pk for pk in left if pk not in waiting]
        if left == line["items"]:
            lines.append(line)
        elif left:
            again = _written_again(scope, line, [rows[pk] for pk in left])
            lines += [{**each, "repeat": line.get("repeat", False)} for each in again]
    unchecked.difference_update(items_in(lines))
    draft["lines"] = lines
    draft["counts"]["resolved"] += sum(not row.reminder for row in found.resolved)
    draft["counts"]["unchecked"] += len(unchecked)
    return [rows[pk] for pk in sorted(unchecked)]


def _written_again(scope: Scope, line: DraftLine, rows: Sequence[ItemRow]) -> list[DraftLine]:
    """Its text may speak of the part that is over."""
    if line.get("kind") == "linked":
        return [line_about(rows, "linked", line["text"])]
    return by_rule.lines(scope.words, rows)


def settle(scope: Scope, tx: Transaction, found: Rechecked, unchecked: Sequence[ItemRow], run: int | None) -> None:
    states.resolved(scope, tx, found.resolved, "resolved at its source before the edition went out", run)
    for row in unchecked:
        error = found.unknown.get(row.pk)
        if error is None:
            states.released(tx, [row], reason="another item in its line could not be checked at its source")
            continue
        reason = f"it could not be checked at its source: {describe(error)}"
        if error.passing and scope.now() - row.read_at < GIVE_UP_AFTER:
            states.released(tx, [row], reason=reason)
        else:
            states.failed(scope, tx, [row], reason, run)
        inbox.change(tx, [row.pk], trouble="unchecked")


async def check_again(courier: Courier) -> bool:
    """For an edition that had to wait; returns whether to send it. Once it is frozen, a check can only cancel it."""
    scope, row = courier.scope, courier.row
    draft = cast(Draft, copy.deepcopy(row.about))
    with scope.database.read() as tx:
        rows = {item.pk: item for item in inbox.by_pk(tx, items_in(draft["lines"]))}
        copies = [each for each in outbox.of_run(tx, row.run or 0) if each.about.get("of") == row.id]
    found = await recheck(scope, list(rows.values()))
    is_copied = not row.frozen and any(each.frozen for each in copies)
    if found.unknown and (is_copied or not found.standing):
        # Giving its items back would buy a second edition, which for a copy's reader is an unannounced repeat.
        why = describe(next(iter(found.unknown.values())))
        return courier.postpone(f"its items could not be checked: {why}", by="check")
    if row.frozen and found.standing:
        return True

    unchecked = apply(scope, draft, rows, found)
    destination = scope.agent.deliver.get(row.action) or next(iter(scope.agent.deliver.values()))
    with scope.lock.write() as tx:
        settle(scope, tx, found, unchecked, row.run)
        if draft["lines"]:
            message = compose(scope, draft, rows, found.standing)
            courier.row = outbox.change(tx, row, about=draft, **addressed(destination, message))
            for each in copies:
                if each.state == "ready" and not each.frozen and each.action in scope.agent.deliver:
                    outbox.change(tx, each, **addressed(scope.agent.deliver[each.action], message))
        else:
            courier.row = settling.finish(scope, tx, row, cancelled, error="")
        tx.change(tx.one(RunRow, row.run), text=as_text(message_of(courier.row)) if draft["lines"] else "")
    return bool(draft["lines"])
