"""Has the model choose, batch by batch, and accounts for every item.

What a model that can be reached fails to judge is listed by rule. Items wait only for an outage or a limit.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from allswell.loop.history import History
from allswell.modes import briefing, prompts
from allswell.modes.digest import acted, half_paid, report
from allswell.modes.digest.batches import Batches
from allswell.modes.digest.draft import DraftLine, by_conversation, line_about
from allswell.modes.digest.edition import headings
from allswell.modes.digest.request import Prompt, system
from allswell.outbox import settling
from allswell.outbox.messages import tool_failures
from allswell.outbox.queueing import key_for, occasion
from allswell.protocols.tool import Tool
from allswell.runtime.work import Verdict, Work
from allswell.store import inbox, outbox, runs
from allswell.store.rows import EffectRow, ItemRow, TaskRow

# A model that fails whatever it is given is not paid to fail on every batch.
MOST_HALVINGS, MOST_FAILURES_IN_A_ROW = 3, 2
LEFT_OUT = "the model left it out"


@dataclass
class Chosen:
    lines: list[DraftLine] = field(default_factory=list)
    skipped: list[tuple[ItemRow, str]] = field(default_factory=list)
    """With the reason. Those that are addressed to the reader are `linked` lines instead."""
    unjudged: list[ItemRow] = field(default_factory=list)
    """To be listed by rule."""
    unusable: str = ""
    """What was wrong with the model's answer about those."""
    has_judged: bool = False
    waiting: list[TaskRow] = field(default_factory=list)
    untaken: int = 0
    """Items for which the run had no room."""
    limit_met: str = ""
    unanswered: int = 0
    """Items that stay pending because the model could not be asked."""
    notes: list[str] = field(default_factory=list)


async def choose(
    work: Work, news: Sequence[ItemRow], own: Sequence[ItemRow], verdict: Verdict, as_of: EffectRow | None = None
) -> Chosen:
    """`as_of` is an edition that is being made again."""
    if work.scope.agent.model is None or not news:
        return Chosen(unjudged=list(news))
    tools = await briefing.open_tools(work)
    acted.take_over(work, news)
    half_paid.take_over(work, news)
    return await _Chooser(work, tools, news, Prompt(work.scope, news, own, as_of), verdict).choose()


class _Chooser:
    def __init__(
        self, work: Work, tools: Sequence[Tool], rows: Sequence[ItemRow], prompt: Prompt, verdict: Verdict
    ) -> None:
        self._work, self._tools, self._verdict = work, tools, verdict
        self._news, self._pending = rows, {row.pk for row in rows}
        self._chosen = Chosen()
        self._rankings: list[list[DraftLine]] = []
        """The lines of each batch that the model reported on."""
        self._halvings = self._failures = 0
        with work.scope.database.read() as tx:
            # Left by this run before a crash or a wait. What the model has answered is not asked again.
            earlier = runs.tasks_of(tx, work.run.pk)
            self._begun = [(task, inbox.by_pk(tx, task.items)) for task in earlier if not task.closed]
        self._number = len(earlier)
        taken = {pk for task, _ in self._begun for pk in task.items}
        self._prompt = prompt
        self._batches = Batches(work, tools, self._prompt, [row for row in rows if row.pk not in taken])

    async def choose(self) -> Chosen:
        going, chosen = True, self._chosen
        for task, rows in self._begun:
            going &= await self._run(task, rows)
        while going and self._batches:
            if self._failures >= MOST_FAILURES_IN_A_ROW:
                chosen.unjudged += self._batches.take_the_rest()
            elif rows := self._batches.take(at_least_one=not self._has_got_somewhere):
                going = await self._run(self._new_task(rows), rows)
            else:
                break
        chosen.untaken += len(self._batches)
        # Each batch is ranked by itself, so their firsts go first, then their seconds.
        chosen.lines[:0] = [line for rank in itertools.zip_longest(*self._rankings) for line in rank if line]
        return chosen

    @property
    def _has_got_somewhere(self) -> bool:
        return bool(self._rankings or self._chosen.unjudged)

    def _new_task(self, rows: list[ItemRow]) -> TaskRow:
        run = self._work.run
        self._number += 1
        # The number alone could come twice, once a later run has taken a task over.
        key = key_for(run.agent, occasion(run), "task", self._number, [(row.identity, row.version) for row in rows])
        with self._work.scope.lock.write() as tx:
            return tx.add(TaskRow(run=run.pk, key=key, items=[] if run.dry_run else [row.pk for row in rows]))

    async def _run(self, task: TaskRow, rows: list[ItemRow]) -> bool:
        """Whether another batch is worth trying."""
        scope, chosen, ids = self._work.scope, self._chosen, prompts.short_ids(rows)
        divisible = len(rows) > 1 and self._halvings < MOST_HALVINGS
        brief = briefing.Brief(
            system=system(scope),
            prompt=lambda: self._prompt.text(ids, acted.calls_before(self._work, self._news, rows)),
            own_tools=[report.Report(ids, scope.agent)],
            object_to_text=report.object_to_text,
            must_call=True,
            items=ids,
            divisible=divisible,
        )
        scope.progress(self._work.run, "choosing", items=len(rows))
        stopped, history = await briefing.run(self._work, task, self._tools, brief)
        # After a crash, some may have been replaced by newer versions.
        current = {name: row for name, row in ids.items() if row.pk in self._pending}
        was_reached = stopped.reason in ("finished", "task", "given_up")
        if stopped.reason == "waiting":
            chosen.waiting.append(task)
        elif reports := report.reports_in(history):
            self._account(report.choice_of(reports, current), current, history, was_reached)
        elif stopped.fault == "too_much" and divisible and self._abandon(task):
            self._halvings += 1
            self._batches.halve(list(current.values()))
        elif was_reached:
            self._failures += 1
            self._without_the_model(list(current.values()), stopped.detail)
        elif stopped.reason == "limit" and self._has_got_somewhere:
            chosen.untaken += len(current)
            chosen.limit_met = stopped.detail
        else:
            self._verdict.trouble(stopped)
            chosen.unanswered += len(current)
        return was_reached

    def _abandon(self, task: TaskRow) -> bool:
        """Unless it has acted: another task with the same items would act again."""
        scope = self._work.scope
        with scope.lock.write() as tx:
            if outbox.of_task(tx, task.pk):
                return False
            settling.close_task(scope, tx, task, "its items went to smaller tasks")
        return True

    def _without_the_model(self, rows: list[ItemRow], detail: str) -> None:
        self._chosen.unjudged += rows
        self._chosen.unusable = self._chosen.unusable or detail
        self._verdict.add("partial", detail)

    def _account(self, choice: report.Choice, ids: dict[str, ItemRow], history: History, is_final: bool) -> None:
        scope, chosen, self._failures = self._work.scope, self._chosen, 0
        known = {key.casefold(): heading for key, heading in headings(scope).items()}
        lines = []
        for written in choice.lines:
            line = line_about([ids[name] for name in written.ids], "chosen", written.text)
            if heading := known.get(written.section.casefold()):
                line["heading"] = heading
            lines.append(line)
        self._rankings.append(lines)
        chosen.has_judged = True

        reasons = {ids[name].pk: f"{LEFT_OUT}: {why}" if why else LEFT_OUT for name, why in choice.skipped.items()}
        skipped = [ids[name] for name in choice.skipped]
        chosen.skipped += [(row, reasons[row.pk]) for row in skipped if not row.to_me]
        for rows in by_conversation(row for row in skipped if row.to_me).values():
            chosen.lines.append(line_about(rows, "linked", f"{reasons[rows[0].pk]}; it is linked in the closing line"))

        missing = [ids[name] for name in choice.unaccounted]
        if missing and is_final:
            self._without_the_model(missing, f"the model did not account for {len(missing)} of the items")
        elif missing:
            chosen.unanswered += len(missing)
            self._verdict.fell_short(f"the model could not be asked again about {len(missing)} of the items")
        self._verdict.note_failed_tools(history)
        chosen.notes += tool_failures(scope, history)
