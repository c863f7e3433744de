"""Nobody reads the errors of cron or a service, so one that keeps agents from starting goes to their alerts."""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from allswell.agent.home import Home
from allswell.agent.problems import AgentFileError
from allswell.agent.variables import despite_mistakes
from allswell.alerts import broken
from allswell.cli.base import runtime_for
from allswell.errors import AllswellError, UsageError
from allswell.store import runs
from allswell.store.rows import AgentRow


@contextlib.contextmanager
def telling_of_the_home(home: Home) -> Iterator[None]:
    """For a runner. Its roster reports each agent's own file, but it has none while `.env` hides the database."""
    try:
        yield
    except AgentFileError as error:
        _tell(home.path, error, None)
        raise


@contextlib.contextmanager
def telling_of_one(file: Path, option: Path | None) -> Iterator[None]:
    """For `run`. `file` is as it was written: a path, or an agent's name."""
    try:
        yield
    except UsageError as error:
        _tell(file.parent if len(file.parts) > 1 else Home.find(option).path, error, file.name)
        raise


def _tell(folder: Path, error: UsageError, only: str | None) -> None:
    """Only an agent that has run before is known to have alerts, so no state is made for this."""
    environ = {**despite_mistakes(folder), **{name: value for name, value in os.environ.items() if value.strip()}}
    environ.setdefault("ALLSWELL_DB", Home.DEFAULT_DATABASE)
    with contextlib.suppress(AllswellError), runtime_for(home := Home(folder, environ), create=False) as runtime:
        with runtime.database.read() as tx:
            states = _meant(runs.all_agents(tx), home, only)
        errors = {state.name: found for state in states if (found := _error_of(state, home, error))}
        groups = broken.alike(runtime, errors)
        for name, found in errors.items():
            asyncio.run(broken.report(runtime, name, found, environ, group=groups.get(name, ())))


def _meant(states: Sequence[AgentRow], home: Home, only: str | None) -> list[AgentRow]:
    if only is None:
        return [state for state in states if broken.was_served(state, home.path)]
    ours = broken.by_file(state for state in states if broken.had_a_file_in(state, home.path))
    return [state for file, state in ours.items() if only in (state.name, file) and not state.paused]


def _error_of(state: AgentRow, home: Home, error: UsageError) -> AgentFileError | None:
    path = home.path / (state.last_good or {})["file"]
    if not path.exists():
        return broken.FileGone(home.path, state)
    return AgentFileError(str(error), path) if isinstance(error, AgentFileError) else None
