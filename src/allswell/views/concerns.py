"""What is out of the ordinary, in a sentence each, with the command that deals with it."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from allswell.agent.spec import AgentSpec
from allswell.inbox.items import name_of
from allswell.owner import mending
from allswell.runs.overrun import GRACE, stuck_since
from allswell.runs.recovery import STOPPED_ON_PURPOSE
from allswell.runtime.scope import Runtime, lock_of
from allswell.store.rows import EffectRow, IncidentRow, ItemRow, RunRow
from allswell.store.transaction import Transaction
from allswell.views.drafts import standing_of

Kind = Literal[
    "broken_file",
    "no_file",
    "overdue",
    "unscheduled",
    "abandoned",
    "overrun",
    "incident",
    "notice",
    "maybe_sent",
    "unsent",
    "approval",
    "parked",
    "revision",
    "failing",
]


@dataclass(frozen=True)
class Concern:
    agent: str
    kind: Kind
    text: str
    commands: tuple[str, ...] = ()
    since: datetime | None = None
    id: str | None = None
    """Of the run, outbox row or item."""
    needs_person: bool = True
    """False for what is only worth knowing."""
    number: int = 1
    """How many things it stands for."""
    part: str | None = None
    """The part of the agent that a check can show to be mended, such as `source eng`."""
    credentials: str = ""
    """Which variables that part signs in with, and where they are set."""


def of_incidents(tx: Transaction, rows: Sequence[IncidentRow], spec: AgentSpec | None) -> Iterator[Concern]:
    """Notes, broken files and outbox rows are left out: they are shown from the things themselves."""
    for row in rows:
        if row.kind != "note" and row.topic not in ("file", "outbox"):
            concern = Concern(row.agent, "incident", row.text, since=row.opened_at, needs_person=row.kind == "fault")
            lasting = not row.causes or row.causes[-1] == "account"
            yield _mendable(concern, spec, mending.part_of_incident(tx, row), lasting)


def of_effect(row: EffectRow, spec: AgentSpec | None, now: datetime, paused: bool) -> Concern | None:
    kind: Kind
    commands: tuple[str, ...]
    is_notice, needs_person = row.kind == "notice", True
    what = {"notice": "a notice", "tool": f"a call of `{row.action}`"}.get(row.kind, f"a message to `{row.action}`")
    subject, error = what[0].upper() + what[1:], f": {row.error.rstrip('.')}." if row.error else "."
    standing = standing_of(row, now, paused)
    if standing == "in_doubt":
        kind, text = "notice" if is_notice else "maybe_sent", f"It is not known whether {what} went through{error}"
        text += f" `allswell resolve {row.id}` shows it."
        commands = (f"allswell resolve {row.id} --sent", f"allswell resolve {row.id} --not-sent")
    elif standing == "waits":
        kind, text = "approval", f"{subject} waits for approval; `allswell approvals` shows it."
        commands = (f"allswell approve {row.id}", f"allswell reject {row.id}")
    elif standing == "expired":
        kind, text, commands = "unsent", f"{subject} was not approved in time and will not go.", (_go_on(spec),)
    elif standing == "held" and not row.attempts:
        kind, text, needs_person = "approval", f"{subject} goes ahead by itself unless it is rejected.", False
        commands = (f"allswell reject {row.id}",)
    elif standing == "paused":
        kind, text = "unsent", f"{subject} is not sent while the agent is paused."
        commands = (f"allswell resume {row.agent}",)
    elif (row.state == "ready" and (row.attempts or row.error)) or now - _last_moved(row) > GRACE:
        state = "saved but not sent" if row.state == "ready" else "being sent, with no end recorded"
        kind, text, commands = "notice" if is_notice else "unsent", f"{subject} is {state}{error}", (_go_on(spec),)
    else:
        return None
    concern = Concern(row.agent, kind, text, commands, row.created_at, row.id, needs_person)
    return _mendable(concern, spec, mending.part_of_effect(spec, row) if spec and standing == "stuck" else None)


def of_parked(rows: Sequence[ItemRow], number: int) -> Iterator[Concern]:
    for row in rows:
        verbs = ("dismiss",) if row.trouble == "unparsable" else ("retry", "dismiss")
        sender = f"{row.data['author']} in {row.source}" if row.data.get("author") else row.source
        text = f"“{name_of(row)}” from {sender} is parked: {row.reason.rstrip('.')}."
        commands = tuple(f"allswell {verb} {row.pk}" for verb in verbs)
        yield Concern(row.agent, "parked", text, commands, row.read_at, str(row.pk))
    if number > len(rows):
        text = f"{number - len(rows):,} more items are parked."
        yield Concern(rows[0].agent, "parked", text, (f"allswell status {rows[0].agent}",), number=number - len(rows))


def of_checks(agent: str, failing: Sequence[str]) -> Iterator[Concern]:
    """What an agent watches is the reader's to mend. The agent itself works, so `status` does not fail."""
    if failing:
        more = f", and {len(failing) - 10:,} more" if len(failing) > 10 else ""
        text = f"Still failing: {', '.join(failing[:10])}{more}."
        yield Concern(agent, "failing", text, needs_person=False, number=len(failing))


def of_running(runtime: Runtime, tx: Transaction, run: RunRow, spec: AgentSpec | None) -> Concern | None:
    if not runtime.process.is_locked(tx, lock_of(run)):
        # It may have ended, and let go of its lock, since it was listed.
        if (current := tx.get(RunRow, run.pk)) is None or current.outcome != "running":
            return None
        on_purpose = run.progress == STOPPED_ON_PURPOSE
        text = f"Run {run.id} " + ("was stopped before its end." if on_purpose else "did not end: its process is gone.")
        command = _go_on(None if run.trigger == "prompt" else spec)
        return Concern(run.agent, "abandoned", text, (command,), run.started_at, run.id, not run.dry_run)
    if spec is None or (last := stuck_since(tx, spec, run, runtime.clock.now())) is None:
        return None
    text = f"Run {run.id} is far past its time limit; its process may be frozen, so restart it."
    return Concern(run.agent, "overrun", text, (f"allswell trace {shlex.quote(run.id)}",), last, run.id)


def credentials_of(spec: AgentSpec, part: str) -> str:
    """A process keeps the environment that it started with, and that goes before `.env`, which is read afresh."""
    sentences = []
    for name in spec.secret_variables.get(part, ()):
        where = f"{spec.home / '.env'}; a change there needs no restart"
        if os.environ.get(name, "").strip():
            where = "the environment, which goes before .env; change it where allswell is started, and restart that"
        sentences.append(f"It signs in with ${name}, which is set in {where}.")
    return " ".join(sentences)


def _mendable(concern: Concern, spec: AgentSpec | None, part: str | None, lasting: bool = True) -> Concern:
    if spec is None or spec.path is None or part is None:
        return concern
    commands = concern.commands or (f"allswell doctor {_file(spec.path)}",)
    return replace(concern, commands=commands, part=part, credentials=credentials_of(spec, part) if lasting else "")


def _file(path: Path) -> str:
    return shlex.quote(min(os.path.relpath(path), str(path), key=len))


def _last_moved(row: EffectRow) -> datetime:
    return max(filter(None, (row.created_at, row.tried_at, row.decided_at)))


def _go_on(spec: AgentSpec | None) -> str:
    """A run by hand skips the back-off, but an agent without sources would do its whole job once more."""
    if spec and spec.path and spec.sources:
        return f"allswell run {_file(spec.path)}"
    return "allswell tick"
