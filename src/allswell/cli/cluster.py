"""`worker`, `move`, `backup` and `restore`: running on many machines, and looking after the state."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from allswell.cli import display, serving
from allswell.cli.base import HomeOption, JsonOption, app, own_clock, print_json, runtime_for
from allswell.errors import UsageError

_NEEDS_POSTGRES = "set ALLSWELL_DB=postgresql://USER:PASSWORD@HOST/NAME"
_CARRIED = {
    "all": "All that was read, sent and decided since is carried over, so nothing repeats.",
    "some": "The state that was here is damaged, or does not go on from this backup. What it knows is carried over.",
    "nothing": "No later state could be read, so it is not known what was sent after the backup.",
}
_IN_DOUBT = (
    "Sources are read again from where the backup left off. An item that may have been answered is parked, and an "
    "edition says that it may repeat lines. Scheduled runs that are past are skipped; `allswell run` makes one up. "
    "Notes and mutes since the backup may be lost; `allswell notes` lists those that hold."
)


@app.command()
def worker(
    concurrency: Annotated[int, typer.Option(min=1, max=1000, help="Agents that it advances at once.")] = 16,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also serve webhooks, /healthz and the console here.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on, with --port.")] = "127.0.0.1",
    home: HomeOption = None,
) -> None:
    """Run the home's agents together with any number of other workers, on PostgreSQL."""
    import asyncio

    from allswell.agent.home import Home
    from allswell.cli.unheard import telling_of_the_home
    from allswell.runners.logs import json_logs
    from allswell.runners.resident import Resident
    from allswell.runners.roster import Roster
    from allswell.store import engines

    place = Home.find(home)
    with telling_of_the_home(place):
        url = place.database_url()
    if engines.parse(url).drivername == "sqlite":
        raise UsageError(
            f"workers share a PostgreSQL database; {_NEEDS_POSTGRES}, or use `allswell serve` on one machine"
        )
    try:
        from allswell.runners.cluster import Cluster
    except ImportError:
        raise UsageError(engines.NEEDS_EXTRA) from None
    with runtime_for(place, "worker") as runtime, json_logs():
        roster = Roster(runtime, place)
        asyncio.run(serving.stay(Resident(roster, Cluster(roster, concurrency)), host, port))


@app.command()
def move(
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="By default, the home's .allswell/state.db.")
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Move the home's whole state from SQLite into the empty PostgreSQL database that ALLSWELL_DB names."""
    from urllib.parse import quote

    from allswell.agent.home import Home
    from allswell.agent.spec import STATE_FOLDER
    from allswell.store import engines
    from allswell.store.copies import moving
    from allswell.store.database import Database

    place = Home.find(home)
    if engines.parse(place.database_url()).drivername == "sqlite":
        raise UsageError(f"first say where to move it: {_NEEDS_POSTGRES}")
    path = (source or place.path / STATE_FOLDER / "state.db").resolve()
    if not path.is_file():
        raise UsageError(f"there is no state at {path}; pass --from")
    with closing(Database(f"sqlite:///{quote(str(path))}")) as old, closing(Database(place.database_url())) as new:
        copied = moving.move(old, new)
    if as_json:
        print_json({"from": old.name, "to": new.name, "rows": sum(copied.values())})
    else:
        display.say(f"Moved {display.count(sum(copied.values()), 'row')} to {new.name}.")
        display.say(f"{old.name} is now marked as moved, so that nothing runs from it again.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")], home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """Write a consistent copy of a SQLite home's state, even while agents run."""
    from allswell.agent.home import Home
    from allswell.store.copies import moving
    from allswell.store.database import Database

    with closing(Database(Home.find(home).database_url(), create=False)) as database:
        moving.back_up(database, file)
    if as_json:
        print_json({"file": str(file), "bytes": file.stat().st_size})
    else:
        display.say(f"Wrote {file} ({file.stat().st_size:,} bytes).")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `allswell backup`, or one of those in .allswell/backups.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, even on a terminal.")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put a backup in the place of a SQLite home's state. What was sent or decided since is not repeated."""
    from allswell.agent.home import Home
    from allswell.owner import approvals, restoring
    from allswell.store import engines
    from allswell.store.copies.restoring import checked
    from allswell.views.status import known_agents

    place = Home.find(home)
    if (url := engines.parse(place.database_url())).drivername != "sqlite":
        raise UsageError("this home's state is in PostgreSQL; restore it with pg_restore")
    with display.clean_stdout(True):
        files = known_agents(place.load_all(), {})
    if not files and not (place.path / ".allswell").exists() and not place.variable("ALLSWELL_DB"):
        raise UsageError(f"{place.path} has no agent files; put them there first, or pass --home")
    with checked(file, state := engines.sqlite_path(url)) as backup:
        here = {name for each in files for name in (each.name, each.file)}
        theirs = {name for row in backup.agents for name in (row.name, (row.last_good or {}).get("file", row.name))}
        names = ", ".join(row.name for row in backup.agents[:10]) or "no agent"
        if here and theirs and not here & theirs:
            raise UsageError(f"{file} is of another home, which has {names}; pass that home as --home")
        until = f", up to {backup.last_active:%Y-%m-%d %H:%M} UTC" if backup.last_active else ""
        display.say(f"{file} is sound. It has the state of {names}{until}.", err=as_json)
        if not yes and not as_json and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            typer.confirm(f"Restore it in {place.path}?", abort=True)
        done = restoring.restore(state, backup, own_clock(), approvals.local_user())
    if as_json:
        print_json({"carried": done.carried, "kept": done.kept and str(done.kept), "in_doubt": done.in_doubt})
        return
    display.say("Restored. ", _CARRIED[done.carried])
    if done.carried != "all":
        display.say(_IN_DOUBT)
    if done.in_doubt:
        waiting = display.count(len(done.in_doubt), "unfinished action")
        display.say(f"{waiting} may have been carried out, and will wait for you: ", ("allswell status", "cyan"))
    if done.kept:
        display.say(f"The state that it replaced is kept as {done.kept}")
