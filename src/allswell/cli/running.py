"""`allswell run`: one run, now."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated

import typer

from allswell.cli import display, naming
from allswell.cli.base import HomeOption, JsonOption, app, own_clock, runtime_for
from allswell.cli.showing import progress
from allswell.errors import StoreError

if TYPE_CHECKING:
    from allswell.agent.spec import AgentSpec
    from allswell.runtime.record import Run
    from allswell.runtime.scope import Event, Runtime

# Seconds for a send that is under way to end, so that Ctrl-C does not leave it in doubt.
GRACE = 3.0
INTERRUPTED = 130


@app.command()
def run(
    file: naming.File,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="What to ask an agent in task mode.")] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="With --prompt: go on from the earlier turns that had this id.")
    ] = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="With --prompt: the same id resumes the run, or returns it.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="Use this model instead of the file's: a name, or its keys as JSON.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the result, but send nothing and move no bookmark.")
    ] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run an agent once, now, and print its edition or answer."""
    import asyncio

    from allswell.agent.home import Home
    from allswell.agent.load import load_file
    from allswell.alerts import notices, outage, reporting
    from allswell.cli import unheard
    from allswell.runs import triggers

    attended = sys.stdin is not None and sys.stdin.isatty() and (sys.stdout.isatty() or sys.stderr.isatty())
    has_a_caller = prompt is not None or dry_run
    with display.clean_stdout(as_json), contextlib.ExitStack() as stack:
        is_watched = attended or has_a_caller or model is not None
        with contextlib.nullcontext() if is_watched else unheard.telling_of_one(file, home):
            agent = load_file(naming.agent_file(file, home), model=model)
            triggers.check_request(agent, prompt, run_id, conversation)
            try:
                runtime = stack.enter_context(runtime_for(Home(agent.home)))
            except StoreError as error:
                asyncio.run(outage.report([] if has_a_caller else [agent], error, own_clock()))
                raise
        printed = _printed_by_destination(runtime, agent)
        start = functools.partial(
            triggers.start,
            agent=agent,
            prompt=prompt,
            conversation=conversation,
            run_id=run_id,
            dry_run=dry_run,
            attended=attended,
        )
        with progress.shown(runtime):
            work = (
                start(runtime)
                if has_a_caller
                else reporting.without_a_runner(agent, own_clock(), lambda: runtime, start)
            )
            done = asyncio.run(_until_interrupted(runtime, work))
        with runtime.database.read() as tx:
            unsent = [] if dry_run else notices.unsent(tx, agent.name)
    if done is None:
        again = "with the same --run-id" if run_id else "with the next tick" if prompt else "with the next run or tick"
        display.say("Stopped." if dry_run else f"Stopped. Nothing is lost: it goes on {again}.", err=True)
        raise typer.Exit(INTERRUPTED)
    problem = f"A notice could not be sent: {unsent[-1].error or 'see `allswell status`'}" if unsent else ""
    display.finish_with(done, as_json, with_text=not printed, problem=problem)


async def _until_interrupted(runtime: Runtime, work: Awaitable[Run]) -> Run | None:
    """The first signal asks for a stop at a safe step. A second, or the end of the grace, stops it where it is."""
    import asyncio
    import signal

    from allswell.runtime.scope import Interrupted

    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None

    def stop() -> None:
        loop.call_later(0 if runtime.stopping else GRACE, task.cancel)
        runtime.stopping = True

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
    with contextlib.suppress(Interrupted, asyncio.CancelledError):
        return await work
    return None


def _printed_by_destination(runtime: Runtime, agent: AgentSpec) -> list[Event]:
    from allswell.connectors.stdout import StdoutDestination

    printed: list[Event] = []

    def note(event: Event) -> None:
        sent = event.kind == "effect" and event.data["state"] == "confirmed"
        if sent and event.data["of"] in ("edition", "answer", "copy"):
            printed.extend([event] if isinstance(agent.deliver.get(event.data["action"]), StdoutDestination) else [])

    runtime.listeners.append(note)
    return printed
