"""After a run: turns what is wrong into incidents, and closes those that are over."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from statistics import median

from allswell.inbox.items import names_of
from allswell.loop import budget
from allswell.loop.budget import Unit
from allswell.outbox.courier import HeldUpBy
from allswell.runtime.incidents import Fault, Incidents, key_of
from allswell.runtime.scope import Scope
from allswell.runtime.work import Verdict
from allswell.store import inbox, spend
from allswell.store.rows import EffectRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import compact, shorten

WARN_AT, CLEAR_AT = 0.8, 0.6
# A spike is this many times the usual run, judged on enough runs, and large enough to matter.
SPIKE, FEWEST_RUNS, SMALLEST_SPIKE = 5, 5, 10_000
USUAL_OVER = 30


def the_run(
    scope: Scope, tx: Transaction, verdict: Verdict, retry_at: datetime | None, proves_health: bool, has_worked: bool
) -> None:
    trouble, words, agent = verdict.main_trouble, scope.words, scope.agent.name
    incidents = Incidents(scope.runtime, tx, agent)
    if trouble:
        alike = [each for each in verdict.troubles if each.outcome == trouble.outcome]
        details = dict.fromkeys(each.detail for each in alike)
        text = words(f"run_{trouble.outcome}", detail="; ".join(list(details)[:3]).rstrip("."))
        goes_on = (retry_at or trouble.retry_at) if trouble.reason == "budget" else None
        # A time that near may be only the next look at a call in flight, and is no promise.
        if goes_on and goes_on > scope.now() + budget.SOON:
            text += " " + words("goes_on", time=goes_on)
        # A dead key is news, even to an owner who has heard that runs fail for a reason that may pass.
        incidents.report("run", trouble.outcome, Fault(text, causes=[each.reason for each in reversed(alike)]))
    # Having nothing to do shows no recovery when the work that failed has been parked.
    elif proves_health and incidents.open_now("run") and (has_worked or not inbox.count(tx, agent, "parked")):
        incidents.match("run", {})


def the_outbox(scope: Scope, tx: Transaction, incidents: Incidents, open_rows: Sequence[EffectRow]) -> None:
    faults, words, causes = {}, scope.words, defaultdict[str, dict[HeldUpBy, str]](dict)
    turning_away = {row.action for row in open_rows if row.attempts and row.tried_at}
    for row in open_rows:
        if row.kind == "notice":
            continue
        error = row.error.rstrip(".")
        if row.state == "maybe_sent":
            name = _which(tx, row)
            text = words("maybe_sent", name=name, id=row.id, error=error)
            # A person who has resolved it must hear if it is in doubt once more.
            cause = f"the send after {row.about.get('settled', {}).get('at', 'none')}"
            faults[row.id] = Fault(text, words("cleared_up", name=name), [cause])
        elif row.attempts:
            errors = causes[row.action]
            errors[row.about.get("held_up_by", "receiver")] = error
            text = words("undelivered", name=row.action, error="; ".join(errors.values()))
            mended = () if row.action in turning_away else ("receiver",)
            recovery = words("reachable", name=row.action)
            faults[f"to {row.action}"] = Fault(text, recovery, list(errors), mended=mended)
    incidents.match("outbox", faults)


def _which(tx: Transaction, row: EffectRow) -> str:
    """Enough to tell it from others to the same place."""
    if rows := inbox.by_pk(tx, row.about.get("items", [])[-1:]):
        return f"{row.action} ({names_of(rows)})"
    subject = compact(row.parts[0]) if row.kind == "tool" else (row.message or {}).get("title")
    return f"{row.action} ({shorten(subject, 120)})" if subject else row.action


def the_spend(scope: Scope, tx: Transaction, incidents: Incidents, run: RunRow, has_spent: bool) -> None:
    warned = {row.key for row in incidents.open_now("budget")}
    if not has_spent and not warned:
        return
    at_limit = any(row.key == key_of("run", "over_budget") for row in incidents.open_now("run"))
    warnings = {}
    for cap in budget.caps(scope.agent):
        key, used = key_of("budget", cap.setting), cap.used(tx, scope.now())
        # Two thresholds, so that spend which hovers at one does not warn again and again.
        if cap.limit and (
            used >= CLEAR_AT * cap.limit if key in warned else used >= WARN_AT * cap.limit and not at_limit
        ):
            amounts = {"used": budget.amount(used, cap.unit), "limit": budget.amount(cap.limit, cap.unit)}
            warnings[cap.setting] = scope.words("budget_warning", setting=cap.setting, **amounts)
    incidents.match("budget", warnings, "warning")
    if has_spent:
        _spike(scope, tx, incidents, run)


def _spike(scope: Scope, tx: Transaction, incidents: Incidents, run: RunRow) -> None:
    recent = spend.recent_runs(tx, run.agent, USUAL_OVER + 1)
    this = recent.pop(run.pk, spend.Spent())
    warnings = {}
    if len(recent) >= FEWEST_RUNS and this.tokens >= SMALLEST_SPIKE:
        usual = median(spent.tokens for spent in recent.values())
        if this.tokens >= SPIKE * usual > 0:
            unit: Unit = "usd" if this.usd else "tokens"
            used = budget.amount(this.usd or this.tokens, unit)
            warnings[""] = scope.words("spend_spike", id=run.id, used=used, times=round(this.tokens / usual))
    incidents.match("spike", warnings, "warning")
