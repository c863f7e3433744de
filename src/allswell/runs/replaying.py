"""`allswell replay`: past editions, each made again by a dry run."""

from collections.abc import AsyncIterator

from allswell.agent.spec import AgentSpec
from allswell.errors import UsageError
from allswell.runs.stages import execute
from allswell.runtime import record
from allswell.runtime.record import Run
from allswell.runtime.scope import Runtime, lock_of
from allswell.store import editions
from allswell.store.rows import EffectRow, RunRow


async def replay(runtime: Runtime, agent: AgentSpec, last: int) -> AsyncIterator[tuple[EffectRow, Run]]:
    """Oldest first."""
    with runtime.database.read() as tx:
        sent = editions.last_regular(tx, agent.name, last)
    if not sent:
        raise UsageError(f"{agent.name} has sent no edition; try it with `allswell run --dry-run`")
    for edition in reversed(sent):
        run = RunRow(
            id=runtime.new_id(),
            agent=agent.name,
            trigger="replay",
            replays=edition.id,
            dry_run=True,
            started_at=runtime.clock.now(),
        )
        async with runtime.scope(agent, lock_of(run)) as scope:
            assert scope  # Its lock is named for its new id.
            with scope.lock.write() as tx:
                run = tx.add(run)
            run = await execute(scope, run, at_once=True, is_new=True)
        with runtime.database.read() as tx:
            [done] = record.public(tx, [run])
        yield edition, done
