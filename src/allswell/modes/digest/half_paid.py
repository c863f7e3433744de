"""A task that the budget stopped halfway goes on in a later run.

Begun afresh each time that one call fits, it would use the budget up for ever and never reach its end.
"""

from collections.abc import Sequence

from allswell.modes.digest.request import system
from allswell.redaction import redact_credentials
from allswell.runtime.incidents import Incidents, key_of
from allswell.runtime.work import Work
from allswell.store import runs, spend
from allswell.store.rows import ItemRow


def take_over(work: Work, news: Sequence[ItemRow]) -> None:
    """Only while its items and its instructions are still the same."""
    scope, run = work.scope, work.run
    with scope.database.read() as tx:
        faults = Incidents(scope.runtime, tx, run.agent).open_now("run")
    if run.dry_run or all(row.key != key_of("run", "over_budget") for row in faults):
        return
    with scope.lock.write() as tx:
        taken = {pk for task in runs.tasks_of(tx, run.pk) if not task.closed for pk in task.items}
        free, last_paid = {row.pk for row in news} - taken, next(iter(spend.recent_runs(tx, run.agent, 1)), run.pk)
        for task in runs.answered_tasks(tx, run.agent, last_paid):
            if task.closed and task.items and free.issuperset(task.items):
                first, *_, last = (step.data for step in runs.steps(tx, task.pk))
                if last.get("reason") == "budget" and first["system"] == redact_credentials(system(scope)):
                    free.difference_update(task.items)
                    tx.change(task, run=run.pk, closed=False)
