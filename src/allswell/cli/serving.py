"""`tick` and `serve`: running a home's agents with nobody there."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from allswell.cli import display
from allswell.cli.base import HomeOption, JsonOption, app, own_clock, print_json, runtime_for
from allswell.errors import StoreError, UsageError
from allswell.redaction import redact
from allswell.runners import lull
from allswell.text import plain

if TYPE_CHECKING:
    from allswell.runners.resident import Resident
    from allswell.runners.tick import Tick

PORT = 8642


@app.command()
def tick(
    require_state: Annotated[
        bool, typer.Option("--require-state", help="Fail rather than start from nothing, where state is restored.")
    ] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run what is due, then exit. For cron and CI."""
    if lull.lasts(Path(home or os.environ.get("ALLSWELL_HOME") or "").expanduser(), own_clock().now()):
        return print_json([]) if as_json else None
    with display.clean_stdout(as_json):
        result = _tick(home, require_state)
    if as_json:
        print_json([run.to_json() for run in result.runs])
    else:
        for run in result.runs:
            # Unstyled: it is for a log, and loading the styles would be a twentieth of an idle tick.
            print(plain("".join(part if isinstance(part, str) else part[0] for part in display.summary(run))))
    for problem in result.problems:
        print(plain(redact(problem)), file=sys.stderr)
    raise typer.Exit(1 if result.problems or not all(run.ok for run in result.runs) else 0)


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    home: HomeOption = None,
) -> None:
    """Run all agents of the home until stopped, take webhooks, and serve the console."""
    import asyncio

    from allswell.agent.home import Home
    from allswell.cli.unheard import telling_of_the_home
    from allswell.runners.embedded import Embedded
    from allswell.runners.logs import json_logs
    from allswell.runners.resident import Resident
    from allswell.runners.roster import Roster

    place = Home.find(home)
    with telling_of_the_home(place), runtime_for(place, "serve") as runtime, json_logs():
        roster = Roster(runtime, place)
        asyncio.run(stay(Resident(roster, Embedded(roster)), host, port))


async def stay(resident: Resident, host: str, port: int | None) -> None:
    """Without a port there is no HTTP. Standard error is the JSON log, so a person's lines go to standard output."""
    from allswell.runners.site import Site
    from allswell.runners.stopping import allow_many_connections

    allow_many_connections()
    site, roster = None if port is None else Site(resident, host, port), resident.roster
    await resident.look()
    with resident.stop.on_signals():
        agents = display.count(len(roster.agents), "agent")
        display.say(f"Serving {agents} from {roster.files.path}", f" at {site.url}" if site else "")
        for error in roster.broken.values():
            display.say((redact(str(error)), "red"))
        if site and site.sign_in_link:
            print(f"Sign in: {site.sign_in_link}", flush=True)
        with resident.watchdog.watching():
            await resident.run(*([site.run()] if site else []))


def _tick(option: Path | None, require_state: bool) -> Tick:
    import asyncio

    from allswell.agent.home import Home
    from allswell.agent.spec import AgentSpec
    from allswell.alerts import outage
    from allswell.cli.unheard import telling_of_the_home
    from allswell.runners import tick
    from allswell.runners.roster import Roster
    from allswell.runners.stopping import allow_many_connections
    from allswell.runners.watchdog import Watchdog
    from allswell.store.database import NoState

    allow_many_connections()
    home = Home.find(option)
    # Cron starts in another folder than a terminal does, and ticking an empty one would pass for a quiet day.
    empty = None if home.files() else UsageError(f"{home.path} has no agent files; pass --home, or run `allswell init`")
    stamp, began = lull.home_stamp(home.path), own_clock().now()
    try:
        with telling_of_the_home(home), runtime_for(home, "tick", create=not (require_state or empty)) as runtime:
            roster = Roster(runtime, home)
            result = asyncio.run(Watchdog(roster).over(tick.tick(roster)))
    except StoreError as error:
        if empty:
            raise empty from None
        agents = [agent for agent in home.load_all() if isinstance(agent, AgentSpec)]
        asyncio.run(outage.report(agents, error, own_clock()))
        if isinstance(error, NoState):
            raise StoreError(f"{error}; restore it, or tick once without --require-state to start afresh") from None
        raise
    if empty:  # Only now, so that the owner of an agent whose file has gone is told.
        raise empty
    if result.nothing_due_until and runtime.database.path:
        lull.note(home.path, stamp, runtime.database.path, began, result.nothing_due_until)
    return result
