"""An edition: its draft, the check of its lines just before sending, and how it reads.

The draft is kept in the outbox row, so that an edition which had to wait can be checked and written out again
with no second model call.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NotRequired, TypedDict, cast

from allswell.errors import describe
from allswell.protocols.destination import Line, Link, Message, Section
from allswell.runs import items, settling
from allswell.runs.coverage import Coverage
from allswell.runs.messages import addressed, as_text, heading, message_of
from allswell.runs.outbox import Courier
from allswell.runs.recheck import Rechecked, recheck
from allswell.runs.runtime import Scope
from allswell.store import inbox, outbox
from allswell.store.rows import ItemRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import shorten

MOST_LINKS = 4


class DraftLine(TypedDict):
    text: str
    items: list[int]
    repeat: NotRequired[bool]
    """Carried over from an edition that may have arrived."""


class Draft(TypedDict):
    title: str
    lead: list[str]
    lines: list[DraftLine]
    read: list[str]
    notes: list[str]
    counts: dict[str, int]
    """Of items that are not in it: `skipped`, `ignored`, `resolved`, `unchecked` and `backlog`."""
    first_run: list[list[str]]


def draft_for(scope: Scope, run: RunRow, coverage: Coverage) -> Draft:
    """All of an edition but its lines."""
    words, (title, lead) = scope.words, heading(scope, run)
    return {
        "title": title,
        "lead": lead + coverage.first_run(words),
        "lines": [],
        "read": coverage.what_was_read(words),
        "notes": coverage.what_was_not(words),
        "counts": {"skipped": 0, "ignored": coverage.ignored, "resolved": 0, "unchecked": 0, "backlog": 0},
        "first_run": [[read.cursor.source, read.cursor.target] for read in coverage.unannounced],
    }


def by_rule(row: ItemRow) -> DraftLine:
    """A line that needs no model."""
    title, author = row.data.get("title"), row.data.get("author")
    words = shorten(title or row.data.get("text") or row.data["id"], 160)
    text = row.reminder["line"] if row.reminder else f"{author}: {words}" if author else words
    return {"text": text, "items": [row.pk]}


def apply_check(draft: Draft, rows: Mapping[int, ItemRow], found: Rechecked) -> list[ItemRow]:
    """Take out what is resolved or could not be checked. Returns the items that are out but still pending."""
    resolved, lines, out = {row.pk for row in found.resolved}, list[DraftLine](), set[int]()
    for line in draft["lines"]:
        left = [pk for pk in line["items"] if pk not in resolved]
        if any(pk in found.unknown for pk in left) and not line.get("repeat"):
            out.update(left)
        elif left == line["items"]:
            lines.append(line)
        else:
            # The model's sentence may speak of the part that is over.
            lines += [{**by_rule(rows[pk]), "repeat": line.get("repeat", False)} for pk in left]
    out -= {pk for line in lines for pk in line["items"]}
    draft["lines"] = lines
    draft["counts"]["resolved"] += sum(not row.reminder for row in found.resolved)
    draft["counts"]["unchecked"] += len(out)
    return [rows[pk] for pk in sorted(out)]


def settle_check(scope: Scope, tx: Transaction, found: Rechecked, out: Sequence[ItemRow], run: int | None) -> None:
    items.settle(scope, tx, found.resolved, "resolved", "resolved at its source before the edition went out", run)
    for row in out:
        error = found.unknown.get(row.pk)
        reason = "it could not be checked at its source" + (f": {describe(error)}" if error else "")
        if error and not error.passing:
            items.blame(scope, tx, [row], reason, run)
        else:
            items.release(tx, [row], reason)


def compose(scope: Scope, draft: Draft, rows: Mapping[int, ItemRow], checked: Mapping[int, ItemRow]) -> Message:
    """A state is shown only for items in `checked`: it is asserted or omitted, never "probably"."""
    words, most = scope.words, scope.agent.max_lines

    def shown(lines: Sequence[DraftLine]) -> tuple[Line, ...]:
        return tuple(_line(scope, line, rows, checked) for line in lines)

    def is_mine(line: DraftLine) -> bool:
        return any(rows[pk].to_me for pk in line["items"])

    fresh = sorted((line for line in draft["lines"] if not line.get("repeat")), key=is_mine, reverse=True)
    mine = [line for line in fresh[:most] if is_mine(line)]
    sections = (
        Section(words("for_you"), shown(mine)),
        Section(words("the_rest") if mine else "", shown(fresh[len(mine) : most])),
        Section(words("repeats"), shown([line for line in draft["lines"] if line.get("repeat")])),
        Section(words("more", n=len(fresh[most:])), shown(fresh[most:]), aside=True),
    )
    return Message(
        kind="edition",
        title=draft["title"],
        lead=tuple(draft["lead"]),
        sections=tuple(section for section in sections if section.lines),
        footer=tuple(coverage_lines(scope, draft)),
    )


def coverage_lines(scope: Scope, draft: Draft) -> list[str]:
    words, counts = scope.words, draft["counts"]
    reasons = [words(why, n=counts[why]) for why in ("skipped", "ignored", "resolved") if counts[why]]
    summary = " ".join(draft["read"] + ([words("left_out", reasons=", ".join(reasons))] if reasons else []))
    pending = [words(why, n=counts[why]) for why in ("unchecked", "backlog") if counts[why]]
    return [line for line in (summary, *draft["notes"], *pending) if line]


def _line(scope: Scope, line: DraftLine, rows: Mapping[int, ItemRow], checked: Mapping[int, ItemRow]) -> Line:
    about = [rows[pk] for pk in line["items"]]
    states: list[list[str]] = [checked[row.pk].data.get("tags", []) if row.pk in checked else [] for row in about]
    # Beside several items, a state could be taken for any of them, so it is shown only if no other has its own.
    stated = [tags for tags in states if tags]
    tags = [scope.words.tag(tag) for tag in (stated[0] if stated else ()) if all(tag in other for other in stated)]
    if (reminder := about[0].reminder) and about[0].pk in checked:
        first, today = (
            t.astimezone(scope.agent.zone).date() for t in (datetime.fromisoformat(reminder["since"]), scope.now())
        )
        tags.insert(0, scope.words("still_open", n=(today - first).days + 1))
    links = list(dict.fromkeys(Link(row.data.get("label") or row.source, row.data.get("url", "")) for row in about))
    more = [Link(f"+{len(links) - MOST_LINKS}")] if len(links) > MOST_LINKS else []
    return Line(line["text"], tuple(tags), (*links[:MOST_LINKS], *more))


async def check_again(courier: Courier) -> bool:
    """For an edition that had to wait. Once its text is frozen, a check can only cancel it."""
    scope, row = courier.scope, courier.row
    draft = cast(Draft, {**row.about, "counts": dict(row.about["counts"])})
    with scope.database.read() as tx:
        rows = {item.pk: item for item in inbox.by_pk(tx, [pk for line in draft["lines"] for pk in line["items"]])}
    found = await recheck(scope, list(rows.values()))
    if found.unknown and not found.standing:
        # Most likely the network that keeps it from going. Giving its items back would buy a second edition.
        return courier.postpone(f"its items could not be checked: {describe(next(iter(found.unknown.values())))}")
    if row.frozen and found.standing:
        return True
    out = apply_check(draft, rows, found)
    destination = scope.agent.deliver.get(row.action) or next(iter(scope.agent.deliver.values()))
    with scope.lock.write() as tx:
        settle_check(scope, tx, found, out, row.run)
        if not draft["lines"]:
            courier.row = settling.finish(scope, tx, row, "cancelled", error="")
            return False
        fields = addressed(destination, compose(scope, draft, rows, found.standing))
        courier.row = outbox.move(tx, row, about=draft, **fields)
        if run := tx.get(RunRow, row.run):
            tx.change(run, text=as_text(message_of(courier.row)))
    return True
