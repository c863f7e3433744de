"""An agent that cannot run at all. If its file does not load or is gone, the last good one says where alerts go."""

import contextlib
import re
import socket
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import UTC
from pathlib import Path

from allswell.agent.load import AgentFileError, load_alerts
from allswell.agent.spec import AgentSpec
from allswell.alerts import notices
from allswell.alerts.ping import ping
from allswell.errors import UsageError, describe
from allswell.redaction import redact
from allswell.runtime.incidents import Fault, Incidents
from allswell.runtime.scope import Runtime
from allswell.store import runs
from allswell.store.rows import AgentRow, Topic
from allswell.text import fingerprint
from allswell.wording import Words

MOST_NAMED = 10


def names(runtime: Runtime, errors: Sequence[AgentFileError]) -> list[str]:
    """Whose files these are. One that never loaded goes by its stem."""
    if not errors:
        return []
    with runtime.database.read() as tx:
        known = {file: state.name for file, state in by_file(runs.all_agents(tx)).items()}
    return [known.get(error.path.name, error.path.stem) for error in errors if error.path]


def by_file(states: Iterable[AgentRow]) -> dict[str | None, AgentRow]:
    """A file whose `name` was changed has had several agents, and the newest counts."""
    return {(state.last_good or {}).get("file"): state for state in sorted(states, key=lambda state: state.first_seen)}


class FileGone(AgentFileError):
    def __init__(self, home: Path, state: AgentRow) -> None:
        path = home / (state.last_good or {})["file"]
        super().__init__(Words("en", UTC)("file_gone", file=path.name, name=state.name), path)


def gone(runtime: Runtime, home: Path, present: Container[str]) -> dict[str, AgentFileError]:
    """Agents that a runner of this home has had, and that nobody has retired. Another runner may still have one."""
    with runtime.database.read() as tx:
        missing = [state for state in runs.all_agents(tx) if state.name not in present and was_served(state, home)]
        others = [row for row, life in runtime.process.all(tx) if life == "alive"] if missing else []
    elsewhere = {name for row in others if row.host != socket.gethostname() for name in row.revisions}
    return {state.name: FileGone(home, state) for state in missing if state.name not in elsewhere}


def was_served(state: AgentRow, home: Path) -> bool:
    return had_a_file_in(state, home) and state.schedule_key is not None and not _is_retired(state)


def had_a_file_in(state: AgentRow, home: Path) -> bool:
    kept = state.last_good or {}
    # Several homes may share a database. One that is no longer there has been moved, and may be this one.
    last_home = Path(kept.get("home", home))
    return bool(kept.get("file")) and (last_home == home or not last_home.exists())


def _is_retired(state: AgentRow) -> bool:
    """A pause that is to end is no retirement: without its file the agent would never come back."""
    return state.paused and state.paused_until is None


def alike(runtime: Runtime, errors: Mapping[str, AgentFileError]) -> dict[str, Sequence[str]]:
    """For each agent, all that the same cause stops and that alert the same place. The first speaks for them."""
    if len(errors) < 2:
        return {}
    with runtime.database.read() as tx:
        places = {state.name: (state.last_good or {}).get("alerts") for state in runs.all_agents(tx)}
    groups: dict[str, list[str]] = {}
    for name, error in sorted(errors.items()):
        cause = "" if isinstance(error, FileGone) else re.sub(rf"{re.escape(str(error.path))}:\d+", "", str(error))
        if places.get(name):
            groups.setdefault(fingerprint([cause, places[name]]), []).append(name)
    return {name: group for group in groups.values() for name in group}


async def report(
    runtime: Runtime,
    name: str,
    error: AgentFileError,
    environ: Mapping[str, str] | None = None,
    last_good: AgentSpec | None = None,
    group: Sequence[str] = (),
) -> None:
    """Open or keep its incident, which the next good load closes. A resident runner may pass the spec that it had."""
    assert error.path is not None
    with runtime.database.read() as tx:
        state = tx.get(AgentRow, name) or AgentRow(name=name, first_seen=runtime.clock.now())
    agent = last_good or _from_state(state, error.path.parent, environ)
    words = Words(agent.language, agent.zone)
    if not isinstance(error, FileGone):
        text, state_of_file = words("broken_file", error=redact("; ".join(str(error).splitlines()))), "broken"
    elif not _is_retired(state):
        text, state_of_file = words("file_gone", file=error.path.name, name=name), "gone"
    else:
        return
    for_ping = f"the agent's file is {state_of_file}"
    if group and name != group[0]:
        await ping(agent, "fail", for_ping)
        return
    if others := group[1:]:
        text = f"{text.rstrip('.')}. {words('also_stopped', names=words.some(others, MOST_NAMED))}"
    # Each agent counts as a cause, so that it is news when one more is stopped.
    await _raise_alarm(runtime, agent, "file", "", Fault(text, causes=[name, *others]), for_ping)


async def report_crash(runtime: Runtime, agent: AgentSpec, error: Exception) -> None:
    """For an error that no stage turned into an outcome. The next sound run closes its incident."""
    text = Words(agent.language, agent.zone)("run_failed", detail=describe(error).rstrip("."))
    await _raise_alarm(runtime, agent, "run", "failed", Fault(text, causes=["error"]), "failed")


async def _raise_alarm(
    runtime: Runtime, agent: AgentSpec, topic: Topic, which: str, text: str | Fault, for_ping: str
) -> None:
    try:
        with runtime.database.write() as tx:
            Incidents(runtime, tx, agent.name).report(topic, which, text)
        await notices.announce(runtime, agent)
    finally:
        await ping(agent, "fail", for_ping)


def _from_state(state: AgentRow, home: Path, environ: Mapping[str, str] | None) -> AgentSpec:
    kept, alerts = state.last_good or {}, None
    if kept.get("alerts"):
        # If its variable is what went missing, status and the exit code are left to tell.
        with contextlib.suppress(UsageError):
            alerts = load_alerts(kept["alerts"], home=home, environ=environ)
    return AgentSpec.model_construct(
        name=state.name,
        model=None,
        mode="task",
        on_quiet="silent",
        home=home,
        alerts=alerts,
        language=kept.get("language", "en"),
        timezone=kept.get("timezone"),
    )
