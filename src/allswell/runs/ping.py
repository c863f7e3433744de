"""Calls an outside dead-man's switch, since a dead process cannot report itself."""

from typing import Literal
from urllib.parse import urlsplit

from allswell import network
from allswell.agent.spec import AgentSpec
from allswell.errors import Unreadable, describe
from allswell.runs.runtime import Runtime

SECONDS = 10


async def ping(
    runtime: Runtime, agent: AgentSpec, signal: Literal["start", "success", "fail"], body: str = ""
) -> str | None:
    """As Healthchecks takes them. Returns what went wrong, if anything. It needs no database."""
    if agent.ping is None:
        return None
    url = urlsplit(agent.ping.get_secret_value())
    url = url if signal == "success" else url._replace(path=f"{url.path.rstrip('/')}/{signal}")
    async with runtime.context(agent) as context:
        try:
            reply = await network.read(context.http, "POST", url.geturl(), content=body, timeout=SECONDS)
        except Unreadable as error:
            return describe(error)
    return None if reply.is_success else f"HTTP {reply.status_code}"
