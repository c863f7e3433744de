"""Reads sources from their cursors, and stores what came."""

import asyncio
import dataclasses
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from allswell.errors import Unreadable, describe
from allswell.inbox.admitting import Admitted, admit
from allswell.inbox.coverage import Read
from allswell.inbox.renaming import add_cursor
from allswell.inbox.targets import Known, Target
from allswell.protocols.context import patience_of
from allswell.protocols.source import Reading, Source
from allswell.redaction import redact
from allswell.runtime.scope import Scope
from allswell.store import inbox
from allswell.store.rows import CursorRow
from allswell.store.transaction import Transaction

T = TypeVar("T")


@dataclass(frozen=True)
class Haul:
    """All that one source gave."""

    known: Known
    readings: Sequence[tuple[Target, Reading | Unreadable]]
    stopped: bool
    """One fault kept it from being read at all."""


def known_of(scope: Scope, sources: Mapping[str, Source]) -> list[Known]:
    agent = scope.agent.name
    with scope.database.read() as tx:
        cursors, bookmarks = inbox.cursors_of(tx, agent), inbox.unsettled_after(tx, agent)

    def of(name: str, stored: Mapping[tuple[str, str], T]) -> dict[str, T]:
        return {target: value for (source, target), value in stored.items() if source == name}

    return [Known(agent, name, source, of(name, cursors), of(name, bookmarks)) for name, source in sources.items()]


async def read_all(
    scope: Scope, sources: Sequence[Known], waiting: timedelta, on_start: Callable[[str], None] = lambda label: None
) -> list[Haul]:
    """All at once. Waits for rate limits end within `waiting`."""
    with patience_of(scope.context).lasting(waiting):
        return await asyncio.gather(*(_read_source(scope, known, on_start) for known in sources))


async def read_one(scope: Scope, target: Target, waiting: timedelta) -> Reading | Unreadable:
    seconds, started = scope.agent.limits.time.total_seconds() / 2, asyncio.get_running_loop().time()
    with patience_of(scope.context).lasting(waiting):
        return await _in_time(scope, _read(scope, target), seconds, started)


async def _read(scope: Scope, target: Target) -> Reading:
    reading = await target.source.read(scope.context, target.name, target.cursor.cursor, target.since)
    if not isinstance(reading.incomplete, Unreadable | None):
        raise Unreadable('`incomplete` takes the reason, as in Unreadable("it stopped at page 3")')
    warnings = [reading.warnings] if isinstance(reading.warnings, str) else reading.warnings
    cursor = json.loads(json.dumps(reading.cursor))
    return dataclasses.replace(reading, items=list(reading.items), cursor=cursor, warnings=list(filter(None, warnings)))


async def _read_source(scope: Scope, known: Known, on_start: Callable[[str], None]) -> Haul:
    source, turn, began = known.source, asyncio.Semaphore(known.source.targets_at_once), scope.now()

    async def find() -> list[str]:
        found = list(await source.find_targets(scope.context))
        if not found and not source.targets():
            raise Unreadable("nothing matches its patterns; check them, and what its token can see", "missing")
        return found

    async def read(target: Target) -> Reading:
        on_start(target.cursor.label)
        async with turn:
            return await _read(scope, target)

    # Half the run's time, so that one source that hangs leaves the others time for an edition.
    seconds, started = scope.agent.limits.time.total_seconds() / 2, asyncio.get_running_loop().time()
    found = await _in_time(scope, find(), seconds, started)
    if isinstance(found, Unreadable):
        return Haul(known, [(target, found) for target in known.targets(known.found, began)], stopped=True)
    targets = known.targets(found, began)
    # Whichever has waited longest starts first, so that a rate limit does not always cut off the same ones.
    in_turn = sorted(targets, key=lambda target: target.cursor.reached or target.since)
    readings = await asyncio.gather(*(_in_time(scope, read(target), seconds, started) for target in in_turn))
    by_name = {target.name: reading for target, reading in zip(in_turn, readings, strict=True)}
    return Haul(known, [(target, by_name[target.name]) for target in targets], stopped=False)


async def _in_time(scope: Scope, work: Awaitable[T], seconds: float, started: float) -> T | Unreadable:
    try:
        async with patience_of(scope.context).timeout(seconds, started):
            return await work
    except Unreadable as error:
        return error
    except TimeoutError:
        return Unreadable("not read within half of limits.time", "unreachable")
    except (Exception, SystemExit) as error:
        return Unreadable(describe(error))


def store(scope: Scope, tx: Transaction, target: Target, reading: Reading | Unreadable, began: datetime) -> Read:
    """Items and cursor commit together, and a failed read moves nothing."""
    cursor, admitted = target.cursor, Admitted()
    changes: dict[str, object] = {"label": cursor.label, "found": cursor.found, "read_at": began}
    if target.is_new:
        cursor = add_cursor(tx, cursor)
    error = reading if isinstance(reading, Unreadable) else reading.incomplete
    changes |= {"error": error and describe(error), "reached": None}
    if isinstance(reading, Reading):
        admitted = admit(tx, target.source, cursor, reading.items, scope.now(), cursor.good_at or target.since)
        changes |= {"cursor": reading.cursor, "began_ahead": None}
        changes |= {"item_at": began} if admitted.new else {}
        changes |= {} if error else {"good_at": began}
        if error and reading.reached:
            changes["reached"] = min(max(reading.reached, cursor.good_at or reading.reached), began)
    elif reading.cause == "rate_limit":
        changes["reached"] = cursor.reached or cursor.good_at or target.since
    if cursor.ahead is not None:
        changes["ahead"] = None
        admitted, reading = _with_what_came_ahead(tx, cursor, admitted, reading)
    cursor = tx.change(cursor, **changes)
    return Read(cursor, target.source, admitted, error, reading if isinstance(reading, Reading) else None)


def keep_for_the_run(tx: Transaction, read: Read) -> None:
    """Nobody is told of a read ahead. The next run counts it as its own."""
    admitted, gap = read.admitted, redact(read.reading.gap) if read.reading else ""
    parked = [row.identity for row in admitted.parked]
    tx.change(read.cursor, ahead={"new": admitted.new, "ignored": admitted.ignored, "parked": parked, "gap": gap})


def _with_what_came_ahead(
    tx: Transaction, cursor: CursorRow, admitted: Admitted, reading: Reading | Unreadable
) -> tuple[Admitted, Reading | Unreadable]:
    ahead = cursor.ahead or {}
    parked = [row for row in inbox.versions(tx, cursor.agent, ahead["parked"]) if row.state == "parked"]
    admitted = Admitted(admitted.new + ahead["new"], admitted.ignored + ahead["ignored"], parked + admitted.parked)
    if isinstance(reading, Reading):
        reading = dataclasses.replace(reading, gap=reading.gap or ahead["gap"])
    return admitted, reading
