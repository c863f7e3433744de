"""A runner that starts from nothing beside daily backups has lost its state, which must not pass for a first day."""

from collections.abc import Collection
from pathlib import Path

from allswell.agent.spec import AgentSpec
from allswell.runs import slots
from allswell.runtime.incidents import Incidents
from allswell.runtime.scope import Runtime
from allswell.store import runs
from allswell.store.copies.moving import daily_backups
from allswell.text import fingerprint
from allswell.wording import Words


def notice(runtime: Runtime, agents: Collection[AgentSpec]) -> None:
    """Call it before they are enrolled."""
    backups = daily_backups(runtime.database.path) if runtime.database.path else list[Path]()
    if not backups or not agents:
        return
    with runtime.database.read() as tx:
        # A run by hand or a pause may have made the new state, but only a runner gives an agent its slots.
        if any(state.schedule_key is not None for state in runs.all_agents(tx)):
            return
    speakers = {fingerprint(agent.alerts_as_written): agent for agent in reversed(list(agents))}
    with runtime.database.write() as tx:
        for agent in agents:
            # A message can be looked up, and an item is said to be from a first run. Nothing guards a task's calls.
            if agent.tools and not agent.sources:
                slots.begin_with_the_next(tx, agent, runtime.clock.now())
        for agent in speakers.values():
            text = Words(agent.language, agent.zone)("state_was_lost", backup=str(backups[-1]))
            Incidents(runtime, tx, agent.name).note("loss", "state", text)
