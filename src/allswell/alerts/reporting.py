"""What follows a wake-up, outside the agent's lock: notices, and the ping."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from allswell.agent.spec import AgentSpec
from allswell.alerts import broken, notices, outage
from allswell.alerts.ping import ping
from allswell.clock import Clock
from allswell.errors import StoreError, UsageError
from allswell.outcomes import is_trouble
from allswell.runtime.incidents import Fault, Incidents
from allswell.runtime.scope import Runtime
from allswell.store import incidents
from allswell.store.processes.locks import LockLost
from allswell.store.rows import RunRow
from allswell.wording import Words

T = TypeVar("T")


async def report(runtime: Runtime, agent: AgentSpec, done: Sequence[RunRow], at_once: bool) -> None:
    """Notices, then the ping, which fails if the run did or if the notices could not be sent."""
    with runtime.database.read() as tx:
        standing = {row.topic for row in incidents.still_open(tx, agent.name)}
    if "file" in standing:
        with runtime.database.write() as tx:
            Incidents(runtime, tx, agent.name).match("file", {})
    await notices.announce(runtime, agent, at_once=at_once)
    if not done or not (agent.ping or "ping" in standing):
        return
    with runtime.database.read() as tx:
        unheard = bool(notices.unsent(tx, agent.name))
    failed = unheard or is_trouble(done[-1].outcome)
    # No detail: it may quote an item, and the ping's service has no business with those.
    body = done[-1].outcome + ("; a notice could not be sent" if unheard else "")
    error = await ping(agent, "fail" if failed else "success", body)
    if error or "ping" in standing:
        words = Words(agent.language, agent.zone)
        warning = {"": Fault(words("ping_failed", error=error), causes=[error])} if error else {}
        with runtime.database.write() as tx:
            Incidents(runtime, tx, agent.name).match("ping", warning, "warning")
        await notices.announce(runtime, agent)


async def without_a_runner(
    agent: AgentSpec, clock: Clock, opened: Callable[[], Runtime], work: Callable[[Runtime], Awaitable[T]]
) -> T:
    """For a wake-up by cron or by a program: what no run can record is told, as a runner would tell it."""
    try:
        runtime = opened()
        try:
            done = await work(runtime)
        except (StoreError, UsageError):
            raise
        except Exception as error:
            await broken.report_crash(runtime, agent, error)
            raise
        if outage.end(runtime, [agent]):
            await notices.announce(runtime, agent)
        return done
    except StoreError as error:
        if not isinstance(error, LockLost):  # Whoever took over reports how the run ends.
            await outage.report([agent], error, clock)
        raise
