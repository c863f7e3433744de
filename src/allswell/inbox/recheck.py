"""Asks the sources, just before something is sent, whether its items still stand."""

import asyncio
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from allswell.errors import Unreadable, describe
from allswell.inbox.items import as_read, can_be_found, item_of, stored
from allswell.protocols.context import patience_of
from allswell.protocols.source import Source
from allswell.runtime.scope import Scope
from allswell.store import inbox
from allswell.store.rows import ItemRow
from allswell.text import fingerprint

SECONDS = 180
LONGEST_WAIT = timedelta(minutes=15)


@dataclass
class Rechecked:
    standing: dict[int, ItemRow] = field(default_factory=dict)
    """With their tags as they are now."""
    resolved: list[ItemRow] = field(default_factory=list)
    unknown: dict[int, Unreadable] = field(default_factory=dict)


def targets_of(scope: Scope) -> dict[tuple[str, str], tuple[Source, str]]:
    """The source and target for an item's `source` and `target`, unless they have left the agent since."""
    sources = scope.agent.sources
    with scope.database.read() as tx:
        found = [(row.source, row.found) for row in inbox.cursors_of(tx, scope.agent.name).values() if row.found]
    names = [(name, target) for name, source in sources.items() for target in source.targets()] + found
    return {(name, fingerprint(target)): (sources[name], target) for name, target in names if name in sources}


async def recheck(scope: Scope, rows: Sequence[ItemRow]) -> Rechecked:
    result, targets, started = Rechecked(), targets_of(scope), asyncio.get_running_loop().time()
    seconds = min(SECONDS, scope.agent.limits.time.total_seconds())
    turns = {name: asyncio.Semaphore(source.targets_at_once) for name, source in scope.agent.sources.items()}
    with scope.database.read() as tx:
        known_as = {place: cursor.known_as for place, cursor in inbox.cursors_of(tx, scope.agent.name).items()}

    async def check(row: ItemRow) -> None:
        place = (row.source, row.target)
        found = targets.get(place) if can_be_found(row, known_as.get(place)) else None
        try:
            if found:
                async with patience_of(context).timeout(seconds, started), turns[row.source]:
                    item = await found[0].recheck(context, found[1], as_read(row))
            else:
                item = item_of(row)
            if item is None:
                result.resolved.append(row)
            else:
                tags = stored(item).get("tags", [])
                result.standing[row.pk] = dataclasses.replace(row, data=row.data | {"tags": tags})
        except TimeoutError:
            result.unknown[row.pk] = Unreadable(f"not checked within {seconds:g}s", "unreachable")
        except Exception as error:
            result.unknown[row.pk] = error if isinstance(error, Unreadable) else Unreadable(describe(error))

    # A context of its own, so that nothing which a source remembered from reading can answer the check.
    async with scope.runtime.context(scope.agent) as context:
        with patience_of(context).lasting(min(scope.agent.limits.waiting, LONGEST_WAIT)):
            await asyncio.gather(*map(check, rows))
    return result
