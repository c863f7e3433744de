"""A pause ends by itself at its time. One without an end is mentioned now and then, since it is silence too."""

from datetime import timedelta

from allswell.agent.spec import AgentSpec
from allswell.runtime.incidents import Incidents
from allswell.runtime.scope import Runtime
from allswell.store.rows import AgentRow
from allswell.wording import Words

MENTION_EVERY = timedelta(days=7)


def follow(runtime: Runtime, agent: AgentSpec, state: AgentRow) -> AgentRow:
    """Only an agent with a file comes here, so a retired one is never mentioned."""
    if not _is_due(runtime, state):
        return state
    with runtime.database.write() as tx:
        state, now = tx.one(AgentRow, agent.name, lock=True), runtime.clock.now()
        if not _is_due(runtime, state):
            return state
        if state.paused_until:
            runtime.log(tx, agent.name, None, "resumed", by="the end of its pause")
            # Its end is kept, so that it goes on if the clock turns out to have been ahead.
            return tx.change(state, paused=False, mention_pause_at=None)
        if state.mention_pause_at:
            text = Words(agent.language, agent.zone)("still_paused", name=agent.name)
            Incidents(runtime, tx, agent.name).note("paused", "", text)
        return tx.change(state, mention_pause_at=now + MENTION_EVERY)


def _is_due(runtime: Runtime, state: AgentRow) -> bool:
    due = state.paused_until or state.mention_pause_at
    return state.paused and (due is None or due <= runtime.clock.now())
