"""From pending items to an edition in the outbox."""

from collections.abc import Sequence

from allswell.loop.steps import Stopped
from allswell.runs import items, settling
from allswell.runs.coverage import Coverage
from allswell.runs.digest import edition
from allswell.runs.digest.choosing import Chosen, choose
from allswell.runs.digest.edition import Draft, DraftLine
from allswell.runs.messages import as_text
from allswell.runs.queueing import queue_message
from allswell.runs.recheck import recheck
from allswell.runs.runtime import Scope
from allswell.runs.work import Verdict, Work
from allswell.store import inbox, outbox, runs
from allswell.store.rows import EffectRow, ItemRow
from allswell.store.transaction import Transaction


async def work_on(work: Work, coverage: Coverage) -> Verdict:
    scope, run, verdict = work.scope, work.run, Verdict("quiet")
    rows = {row.pk: row for row in coverage.pending}
    chosen = await choose(work, [row for row in coverage.pending if not row.reminder], verdict)
    if coverage.backlog:
        verdict.left_behind(coverage.backlog)

    draft = edition.draft_for(scope, run, coverage)
    draft["lines"] = chosen.lines + [edition.by_rule(row) for row in coverage.pending if row.reminder]
    draft["notes"] += dict.fromkeys(chosen.notes)
    draft["counts"] |= {"skipped": len(chosen.skipped), "backlog": chosen.later + coverage.backlog}
    doubtful = _doubtful_editions(scope) if draft["lines"] else {}
    for old, held in doubtful.values():
        rows |= {row.pk: row for row in held}
        draft["lines"] += [_repeated(line) for line in old.about["lines"] if not line.get("repeat")]

    scope.progress(run, "checking", lines=len(draft["lines"]))
    found = await recheck(scope, [rows[pk] for pk in _items_in(draft["lines"])])
    out = edition.apply_check(draft, rows, found)
    if out:
        passing = all(error.passing for error in found.unknown.values())
        detail = f"{len(out)} of the items could not be checked at the source"
        verdict.trouble(Stopped(outcome="partial", detail=detail, reason="outage" if passing else "task"))
    verdict.got_somewhere = bool(draft["lines"] or chosen.skipped or found.resolved)
    verdict.left_out = draft["counts"]

    def commit(tx: Transaction) -> None:
        superseded = _still_doubtful(tx, draft, doubtful)
        message = edition.compose(scope, draft, rows, found.standing) if draft["lines"] else None
        verdict.text = as_text(message) if message else ""
        if run.dry_run:
            verdict.acted = message is not None
            return
        _settle_choice(work, tx, chosen)
        edition.settle_check(scope, tx, found, out, run.pk)
        if message:
            record = queue_message(scope, tx, run, "edition", message, dict(draft))
            inbox.change(tx, _items_in(draft["lines"]), state="held", reason="", effect=record, run=run.pk)
        for old in superseded:
            _supersede(scope, tx, old)

    verdict.commit = commit
    return verdict


def _repeated(line: DraftLine) -> DraftLine:
    return {**line, "repeat": True}


def _items_in(lines: Sequence[DraftLine]) -> list[int]:
    return list(dict.fromkeys(pk for line in lines for pk in line["items"]))


def _settle_choice(work: Work, tx: Transaction, chosen: Chosen) -> None:
    scope, run = work.scope, work.run.pk
    items.settle(scope, tx, chosen.skipped, "skipped", "the model left it out", run)
    by_reason: dict[str, list[ItemRow]] = {}
    for rows, reason in chosen.failed:
        by_reason.setdefault(reason, []).extend(rows)
    for reason, rows in by_reason.items():
        items.blame(scope, tx, rows, reason, run)
    for task in runs.tasks_of(tx, run):
        if task in chosen.waiting:
            waiting = [row.pk for row in inbox.by_pk(tx, task.items) if row.state == "pending"]
            inbox.change(tx, waiting, state="held", reason="its task waits for an action", task=task.pk)
        elif not task.closed:
            settling.close_task(scope, tx, task, "its task had ended")


def _doubtful_editions(scope: Scope) -> dict[str, tuple[EffectRow, list[ItemRow]]]:
    """An edition that may or may not have arrived does not block the next, which carries its lines over."""
    with scope.database.read() as tx:
        rows = outbox.still_open(tx, scope.agent.name)
        doubtful = [row for row in rows if row.kind == "edition" and row.state == "maybe_sent"]
        return {row.id: (row, inbox.by_pk(tx, _items_in(row.about["lines"]))) for row in doubtful}


def _still_doubtful(
    tx: Transaction, draft: Draft, doubtful: dict[str, tuple[EffectRow, list[ItemRow]]]
) -> list[EffectRow]:
    """A person may have resolved one since. And with nothing new to say, there is no next edition to carry it."""
    has_news = any(not line.get("repeat") for line in draft["lines"])
    current = [tx.one(EffectRow, name, lock=True) for name in doubtful]
    kept = [row for row in current if has_news and row.state == "maybe_sent"]
    carried = {item.pk for row in kept for item in doubtful[row.id][1]}
    draft["lines"] = [line for line in draft["lines"] if not line.get("repeat") or line["items"][0] in carried]
    return kept


def _supersede(scope: Scope, tx: Transaction, old: EffectRow) -> None:
    """Items carry over once. Those that the old edition was itself carrying are parked."""
    settling.finish(scope, tx, old, "superseded")
    behind = [
        row for row in inbox.by_pk(tx, _items_in(old.about["lines"])) if row.state == "held" and row.effect == old.id
    ]
    items.park(scope, tx, behind, "two editions with it may or may not have arrived", old.run)
