"""`worker`, `move` and `backup`: running on many machines, and looking after the state."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from allswell.cli import display, serving
from allswell.cli.base import HomeOption, JsonOption, app, print_json, runtime_for
from allswell.errors import UsageError

_NEEDS_POSTGRES = "set ALLSWELL_DB=postgresql://USER:PASSWORD@HOST/NAME"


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
    from allswell.runners.logs import json_logs
    from allswell.runners.resident import Resident
    from allswell.runners.roster import Roster
    from allswell.store import engines

    place = Home.find(home)
    if engines.parse(place.database_url()).drivername == "sqlite":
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
    from allswell.store import engines, moving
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
    from allswell.store import moving
    from allswell.store.database import Database

    with closing(Database(Home.find(home).database_url(), create=False)) as database:
        moving.back_up(database, file)
    if as_json:
        print_json({"file": str(file), "bytes": file.stat().st_size})
    else:
        display.say(f"Wrote {file} ({file.stat().st_size:,} bytes).")
