"""An agent whose file does not load cannot say where its alerts go, so the last good file is asked."""

import contextlib
from collections.abc import Mapping

from allswell.agent.load import AgentFileError, load_alerts
from allswell.agent.spec import AgentSpec
from allswell.errors import UsageError
from allswell.runs import notices
from allswell.runs.incidents import Incidents
from allswell.runs.ping import ping
from allswell.runs.runtime import Runtime
from allswell.store import runs
from allswell.wording import Words


async def report(
    runtime: Runtime,
    error: AgentFileError,
    environ: Mapping[str, str] | None = None,
    last_good: AgentSpec | None = None,
) -> None:
    """Open or keep its incident, which the next good load closes. A resident runner may pass the spec that it had."""
    assert error.path is not None
    agent = last_good or _from_state(runtime, error, environ)
    text = Words(agent.language, agent.zone)("broken_file", error="; ".join(str(error).splitlines()))
    with runtime.database.write() as tx:
        Incidents(runtime, tx, agent.name).report("file", text)
    await notices.announce(runtime, agent)
    await ping(runtime, agent, "fail", "the agent's file is broken")


def _from_state(runtime: Runtime, error: AgentFileError, environ: Mapping[str, str] | None) -> AgentSpec:
    assert error.path is not None
    with runtime.database.read() as tx:
        known = [state for state in runs.all_agents(tx) if (state.last_good or {}).get("file") == error.path.name]
    name, kept = (known[0].name, known[0].last_good or {}) if known else (error.path.stem, {})
    alerts = None
    if kept.get("alerts"):
        # If its variable is what went missing, status and the exit code are left to tell.
        with contextlib.suppress(UsageError):
            alerts = load_alerts(kept["alerts"], home=error.path.parent, environ=environ)
    return AgentSpec.model_construct(
        name=name,
        model=None,
        mode="task",
        on_quiet="silent",
        home=error.path.parent,
        alerts=alerts,
        language=kept.get("language", "en"),
        timezone=kept.get("timezone"),
    )
