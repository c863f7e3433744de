"""A task's journal: the only state that the loop has."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager

from allswell.clock import Clock
from allswell.loop import steps
from allswell.loop.history import History, result_id
from allswell.loop.steps import Resulted, Started, Step
from allswell.store import runs
from allswell.store.locks import Lock
from allswell.store.rows import StepRow
from allswell.store.transaction import Transaction

Listener = Callable[[StepRow], None]


class Journal:
    def __init__(self, lock: Lock, clock: Clock, task: int, start: Callable[[], Started], listener: Listener) -> None:
        """Replays what is stored. A task with no steps yet begins with `start`."""
        self.task = task
        self._lock, self._clock, self._listener = lock, clock, listener
        self._length = 0
        self._results: dict[str, int] = {}
        with lock.database.read() as tx:
            stored = [steps.from_json(row.kind, row.data) for row in runs.steps(tx, task)]
        first = stored[0] if stored else start()
        assert isinstance(first, Started)
        self.history = History(first)
        for step in stored:
            self._apply(step)
        if not stored:
            self.append(first)

    def append(self, step: Step, whole: str | None = None) -> None:
        with self.transaction() as tx:
            self.add(tx, step, whole)

    def transaction(self) -> AbstractContextManager[Transaction]:
        return self._lock.write()

    def add(self, tx: Transaction, step: Step, whole: str | None = None) -> None:
        """One step a transaction. The key (task, sequence) refuses a writer that has missed a step."""
        row = StepRow(
            task=self.task, sequence=self._length, kind=step.kind, at=self._clock.now(), data=steps.to_json(step)
        )
        tx.add(dataclasses.replace(row, whole=whole) if whole else row)
        tx.after_commit += [functools.partial(self._apply, step), functools.partial(self._listener, row)]

    def whole_result(self, name: str) -> str | None:
        if name not in self._results:
            return None
        with self._lock.database.read() as tx:
            row = tx.one(StepRow, self.task, self._results[name])
        return row.whole or str(row.data["text"])

    def _apply(self, step: Step) -> None:
        self.history.apply(step)
        if isinstance(step, Resulted):
            self._results[result_id(len(self.history.turns), step.position)] = self._length
        self._length += 1
