"""A few daily backups beside a SQLite state. They are for damage and mistakes, not for the loss of the disk."""

import contextlib
import time
from datetime import date
from pathlib import Path

from allswell.errors import StoreError, UsageError, describe
from allswell.runners.roster import Roster
from allswell.runtime.incidents import Incidents
from allswell.store import incidents, runs
from allswell.store.copies import moving
from allswell.store.database import Database
from allswell.threads import in_thread
from allswell.wording import Words

KEPT = 5
_ABANDONED_AFTER = 86_400


async def keep_daily(roster: Roster) -> None:
    """One agent speaks for the home when it fails."""
    runtime, agent = roster.runtime, next(iter(roster.agents.values()), None)
    if agent is None or runtime.database.path is None:
        return
    folder, today = moving.backups_beside(runtime.database.path), runtime.clock.now().date()
    if _file(folder, today).exists():
        return
    with runtime.database.read() as tx:
        if not runs.latest(tx, None, 1):
            return  # An empty one would take the day's place.
    fault = {}
    try:
        await in_thread(lambda: _back_up(runtime.database, folder, today))
    except (StoreError, OSError) as error:
        fault[""] = Words(agent.language, agent.zone)("backup_failed", error=describe(error).rstrip("."))
    with runtime.database.write() as tx:
        told = {row.agent for row in incidents.still_open(tx) if row.topic == "backup"}
        for name in told & roster.agents.keys() or {agent.name}:
            Incidents(runtime, tx, name).match("backup", fault)


def _back_up(database: Database, folder: Path, today: date) -> None:
    folder.mkdir(exist_ok=True, mode=0o700)
    for draft in folder.glob(".state-*"):
        if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER:
            draft.unlink(missing_ok=True)
    with contextlib.suppress(UsageError):  # Another runner got there first.
        moving.back_up(database, _file(folder, today))
    # One that a wrong clock has dated in the future takes no other's place.
    assert database.path
    earlier = [path for path in moving.daily_backups(database.path) if path <= _file(folder, today)]
    for path in earlier[:-KEPT]:
        path.unlink(missing_ok=True)


def _file(folder: Path, day: date) -> Path:
    return folder / f"state-{day}.db"
