"""Turns pending items, or a prompt, into tasks and effects."""

import functools
import pkgutil

from allswell.agent.spec import AgentSpec
from allswell.runtime.mode import Mode
from allswell.store.rows import RunRow

# By name, and each imports its work only when there is some: an idle agent loads neither the loop nor a model's SDK.
_MODES = {"digest": "digest.mode:Digest", "each": "each.mode:Each", "task": "task:OneTask"}
_ASIDES = {"reply": "replies.mode:Replying", "replay": "digest.replay:Replay"}


def of(agent: AgentSpec, run: RunRow | None = None) -> Mode:
    return _named((run and _ASIDES.get(run.trigger)) or _MODES[agent.mode])


@functools.cache
def _named(name: str) -> Mode:
    mode: Mode = pkgutil.resolve_name(f"{__name__}.{name}")()
    return mode
