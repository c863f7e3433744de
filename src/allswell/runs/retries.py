"""When an agent should try again, and when it should leave the model alone."""

from datetime import datetime, timedelta

from allswell.agent.spec import AgentSpec
from allswell.connectors.webhook.source import WebhookSource
from allswell.inbox import gate
from allswell.inbox.coverage import Coverage
from allswell.loop import steps
from allswell.loop.steps import Stopped
from allswell.outbox.courier import back_off
from allswell.runtime.scope import Scope
from allswell.runtime.work import Verdict, Work
from allswell.store import inbox, outbox
from allswell.store.rows import AgentRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import Json

_SOON, _NEXT_TRY = timedelta(seconds=1), timedelta(minutes=1)
_LONGEST_SLOT_WAIT = 900
_HELD_BACK = ("heartbeat", "event")


def is_always_on(agent: AgentSpec) -> bool:
    """It works whenever there is work, by heartbeat or by event, rather than at set times."""
    return agent.schedule is None and (agent.every is not None or has_webhook(agent))


def has_webhook(agent: AgentSpec) -> bool:
    return any(isinstance(source, WebhookSource) for source in agent.sources.values())


def in_force(work: Work, coverage: Coverage | None) -> Verdict | None:
    """While a model is down, a heartbeat still reads, but does not ask it again about the same items."""
    scope = work.scope
    if coverage is None or work.run.trigger not in _HELD_BACK:
        return None
    with scope.database.read() as tx:
        setback = _setback(scope, tx.get(AgentRow, scope.agent.name), work.run)
        # A task's call that is ready needs no model, and only the task can send it.
        has_to_act = setback and any(row.task and row.state == "ready" for row in outbox.of_run(tx, work.run.pk))
    if not setback or has_to_act:
        return None
    since = datetime.fromisoformat(setback["since"])
    return None if any(row.read_at > since for row in coverage.pending) else _while_it_lasts(scope, setback)


def resting(scope: Scope, state: AgentRow | None, run: RunRow) -> Verdict | None:
    """An agent that keeps killing its process does not even read for a while, so that the others can work."""
    setback = after_a_crash(scope, state, run)
    return _while_it_lasts(scope, setback) if setback else None


def after_a_crash(scope: Scope, state: AgentRow | None, run: RunRow) -> Json | None:
    """The agent's setback, if crashes caused it."""
    setback = _setback(scope, state, run)
    return setback if setback and setback["stopped"]["reason"] == "crash" else None


def _setback(scope: Scope, state: AgentRow | None, run: RunRow) -> Json | None:
    """None applies to a run that a person asks for, nor after an edit."""
    setback = state.setback if state and run.trigger in _HELD_BACK else None
    return setback if setback and setback["revision"] == scope.agent.revision else None


def _while_it_lasts(scope: Scope, setback: Json) -> Verdict | None:
    since, until = datetime.fromisoformat(setback["since"]), datetime.fromisoformat(setback["until"])
    if not since <= scope.now() < until:
        return None
    stopped = steps.from_json(Stopped.kind, setback["stopped"] | {"retry_at": until})
    assert isinstance(stopped, Stopped)
    return Verdict.stopped_by(stopped)


def retry_at(
    scope: Scope, run: RunRow, verdict: Verdict, coverage: Coverage | None, has_spoken: bool
) -> datetime | None:
    """When this same run goes on: once its budget frees, or, for a slot, until `retry_for` is over."""
    trouble, now = verdict.main_trouble, scope.now()
    if run.dry_run or (run.trigger != "prompt" and is_always_on(scope.agent)):
        return None
    if trouble and trouble.reason == "budget":
        return trouble.retry_at
    passing = trouble.reason == "outage" if trouble else bool(coverage and coverage.may_mend)
    when = now + back_off(run.retries, first=60, most=_LONGEST_SLOT_WAIT)
    in_time = abs(when - run.started_at) <= scope.agent.retry_for
    return when if run.trigger == "schedule" and passing and in_time and not has_spoken else None


def wake_for_returned(scope: Scope, tx: Transaction) -> None:
    """A message that ends unsent gives its items back, and an agent that only events wake has no slot to take them."""
    if _would_be_left_waiting(scope.agent, tx):
        state = tx.one(AgentRow, scope.agent.name, lock=True)
        tx.change(state, wake_at=state.wake_at or scope.now() + _NEXT_TRY)


def _would_be_left_waiting(agent: AgentSpec, tx: Transaction) -> bool:
    return is_always_on(agent) and not agent.every and inbox.count(tx, agent.name, "pending") > 0


def plan_next(scope: Scope, tx: Transaction, verdict: Verdict, coverage: Coverage | None) -> None:
    """For an always-on agent: wake it for what is still pending, or back off."""
    agent, now, trouble = scope.agent, scope.now(), verdict.main_trouble
    wakes = [time for time in [coverage and gate.next_silence(scope, coverage)] if time]
    if not is_always_on(agent):
        return
    state = tx.one(AgentRow, agent.name, lock=True)
    setback = state.setback
    if trouble and (trouble.reason == "budget" or (trouble.reason != "task" and not verdict.got_somewhere)):
        tries = (setback["tries"] if setback else 0) + (trouble.retry_at is None)
        until = trouble.retry_at or now + back_off(tries - 1, first=60)
        stopped, since = steps.to_json(trouble), now.isoformat()
        setback = {
            "stopped": stopped,
            "since": since,
            "until": until.isoformat(),
            "tries": tries,
            "revision": agent.revision,
        }
        # A heartbeat comes round by itself, but the notice about a budget has named a time.
        wakes += [until] if not agent.every or (trouble.reason == "budget" and not agent.active) else []
    else:
        setback = setback if coverage is None or coverage.outcome == "failed" else None
        has_backlog = any(stopped.reason == "limit" for stopped in verdict.troubles)
        if has_backlog or _would_be_left_waiting(agent, tx):
            wakes.append(now + (_SOON if has_backlog or (not trouble and verdict.got_somewhere) else _NEXT_TRY))
    wake_at = min([*wakes, *([state.wake_at] if state.wake_at else [])], default=None)
    if (setback, wake_at) != (state.setback, state.wake_at):
        tx.change(state, setback=setback, wake_at=wake_at)
