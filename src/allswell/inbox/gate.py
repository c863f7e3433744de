"""The gate: plain code reads every source from its cursor into the inbox. No model is involved."""

import contextlib
import dataclasses
from collections.abc import Sequence
from datetime import datetime, timedelta

from allswell.agent.spec import AgentSpec
from allswell.inbox import ahead, reading, states
from allswell.inbox.coverage import Coverage, Read
from allswell.protocols.context import patience_of
from allswell.protocols.patience import BRIEF
from allswell.redaction import redact
from allswell.runtime.incidents import Fault, Incidents
from allswell.runtime.scope import Runtime, Scope
from allswell.runtime.work import Work
from allswell.store.rows import AgentRow, ItemRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import fingerprint


class _DryRun(Exception):
    """Rolls the gate's transaction back."""


async def gate(work: Work) -> Coverage:
    scope, run, began = work.scope, work.run, work.scope.now()
    sources = reading.known_of(scope, scope.agent.sources)
    waiting = ahead.waiting_at_a_slot(scope.agent, sources) if run.slot else scope.agent.limits.waiting
    hauls = await reading.read_all(scope, sources, waiting, lambda label: scope.progress(run, "reading", source=label))
    # Up to its last wait, the read went as fast as a rate limit let it.
    work.meter.began = max(work.meter.began, patience_of(scope.context).last_wait_ended or work.meter.began)

    with contextlib.suppress(_DryRun), scope.lock.write() as tx:
        # Locked first, so that an event stored from now on finds the agent asleep and wakes it again.
        state = tx.get(AgentRow, scope.agent.name, lock=True)
        if state and state.wake_at:
            tx.change(state, wake_at=None)
        reads = [read for haul in hauls for read in _store(scope, tx, haul, began)]
        down = [(read.cursor.source, read.cursor.target) for read in reads if read.reading is None]
        pending, backlog = work.mode.take_pending(scope, tx, run, down)
        coverage = Coverage(reads, _without_private(scope, tx, run, pending), backlog)
        if run.dry_run:
            raise _DryRun
        _tell(scope, tx, run, coverage)
    for read in reads:
        scope.progress(run, "read", source=read.cursor.label, new=read.admitted.new, error=read.cursor.error)
    return coverage


async def between_slots(runtime: Runtime, agent: AgentSpec) -> None:
    """Read with no run. The next edition counts what came, but a fault cannot wait: the watch is blind meanwhile."""

    def tell(scope: Scope, tx: Transaction, hauls: Sequence[tuple[reading.Haul, list[Read]]]) -> None:
        coverage = Coverage([read for haul, reads in hauls for read in _as_one_fault(haul, reads)], [], 0)
        Incidents(runtime, tx, agent.name).match("source", _faults(scope, coverage))

    await ahead.read(runtime, agent, agent.sources, BRIEF, tell)


def _store(scope: Scope, tx: Transaction, haul: reading.Haul, began: datetime) -> list[Read]:
    """What concerns the source as a whole is said once, however many targets it has."""
    reads = [reading.store(scope, tx, target, found, began) for target, found in haul.readings]
    reads = _as_one_fault(haul, reads)
    gone = haul.known.gone([target for target, _ in haul.readings])
    for cursor in gone:
        tx.change(cursor, found=None, joined=began, announced=False)
    return [dataclasses.replace(reads[0], gone=[cursor.found or "" for cursor in gone]), *reads[1:]]


def _as_one_fault(haul: reading.Haul, reads: list[Read]) -> list[Read]:
    behind = [read for read in reads if read.cursor.reached and read.error and read.error.cause == "rate_limit"]
    if len(shared := reads if haul.stopped else behind) > 1:
        worst = min(shared, key=lambda read: read.cursor.reached or read.cursor.read_at)
        keys = {read.key for read in shared}
        reads = [dataclasses.replace(read, spoken_for_by=worst) if read.key in keys else read for read in reads]
    return reads


def _without_private(scope: Scope, tx: Transaction, run: RunRow, pending: Sequence[ItemRow]) -> Sequence[ItemRow]:
    """The loader checks the file as it is. These items were read when it had other destinations."""
    private = [row for row in pending if row.data.get("private")]
    if not private or not scope.agent.closed_to_private:
        return pending
    reason = "it is private, and a destination lacks allow_private"
    states.parked(scope, tx, private, reason, run.pk)
    return [row for row in pending if not row.data.get("private")]


def _tell(scope: Scope, tx: Transaction, run: RunRow, coverage: Coverage) -> None:
    incidents, words = Incidents(scope.runtime, tx, scope.agent.name), scope.words
    faults, warnings = _faults(scope, coverage), {}
    for read in coverage.reads:
        for loss in read.losses(words):
            incidents.note("loss", fingerprint(loss), loss)
        for warning in read.reading.warnings if read.reading else ():
            text = words("source_warning", name=read.cursor.source, warning=redact(warning).rstrip("."))
            warnings[f"{read.cursor.source}:{fingerprint(warning)[:8]}"] = text
    names = {name for read in coverage.reads for name in (read.cursor.source, read.cursor.label)}
    for row in incidents.open_now("source"):
        if row.subject and row.subject not in names:
            tx.change(row, recovery=words("no_longer_read", name=row.subject))
    incidents.match("source", faults)
    incidents.match("warning", warnings, "warning", close_others=not faults)
    tx.change(run, sources=coverage.by_source(run.sources))


def _faults(scope: Scope, coverage: Coverage) -> dict[str, Fault]:
    faults, words, now = {}, scope.words, scope.now()
    for read in coverage.reads:
        if problem := read.problem(words):
            is_lasting = read.error and not read.error.passing
            cause = "account" if is_lasting else "outage" if read.reading is None else "in part"
            faults[read.key] = Fault(problem, words("readable", name=read.name), [cause], read.name)
    for name, (last, span) in coverage.last_heard().items():
        if now - last >= span:
            faults[f"{name}:silent"] = Fault(
                words("source_silent", name=name, since=last), words("heard_from", name=name)
            )
    return faults


def next_silence(scope: Scope, coverage: Coverage) -> datetime | None:
    """When a source will have been silent for too long, for an agent that no slot would wake to notice."""
    deadlines = (last + span + timedelta(seconds=1) for last, span in coverage.last_heard().values())
    return None if scope.agent.slots else min((time for time in deadlines if time > scope.now()), default=None)
