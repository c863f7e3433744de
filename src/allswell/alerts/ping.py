"""Calls an outside dead-man's switch, since a dead process cannot report itself."""

import asyncio
import re
from typing import Literal
from urllib.parse import urlsplit

from allswell import network
from allswell.agent import permissions
from allswell.agent.spec import AgentSpec
from allswell.errors import Unreadable, describe
from allswell.text import visible

SECONDS = 10.0


async def ping(agent: AgentSpec, signal: Literal["start", "success", "fail"], body: str = "") -> str | None:
    """As Healthchecks takes them. Returns what went wrong, if anything. It needs no database."""
    if agent.ping is None:
        return None
    url = urlsplit(agent.ping.get_secret_value())
    url = url if signal == "success" else url._replace(path=f"{url.path.rstrip('/')}/{signal}")
    try:
        async with network.http_client(permissions.allowlist(agent)) as http, asyncio.timeout(SECONDS):
            reply = await network.read(http, "POST", url.geturl(), content=body)
    except Unreadable as error:
        return describe(error)
    except TimeoutError:
        return f"no answer within {SECONDS:.0f} seconds"
    if not reply.is_success:
        return f"HTTP {reply.status_code}"
    # Hosted Healthchecks answers 200 for a check that it does not have, and for a ping that it dropped.
    dropped = re.fullmatch(r"OK \([^()]{1,60}\)|not found|rate limited", reply.text.strip())
    return dropped and f"the service answered “{visible(dropped[0])}”"
