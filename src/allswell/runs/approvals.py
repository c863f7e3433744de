"""A person's decisions about outbox rows. Each is bound to the payload that was shown, and is used once.

A decision takes no lock: it only changes the row. Whoever next holds the run's lock carries it out.
"""

import dataclasses
import getpass
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from allswell.agent.spec import AgentSpec
from allswell.errors import Unreadable, UsageError, describe
from allswell.protocols.destination import Message
from allswell.protocols.tool import BadArguments
from allswell.redaction import redact_credentials
from allswell.runs import trust
from allswell.runs.incidents import Incidents
from allswell.runs.messages import addressed, as_text, message_of, payload_of
from allswell.runs.runtime import Runtime
from allswell.store import inbox, outbox
from allswell.store.rows import DecisionRow, EffectRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import Json, fingerprint, shorten, visible

MAX_EDIT = 200_000


@dataclass(frozen=True, kw_only=True)
class PendingAction:
    """An effect that waits for a person."""

    id: str
    agent: str
    action: str
    """The name of the tool or destination."""
    payload: Json
    """Exactly what will be passed or sent."""
    recipient: str
    hash: str
    """Pass it back with a decision to be sure of deciding on what was shown."""
    editable: str
    """What an edit starts from: a message's text, or a tool's arguments as JSON."""
    reason: str
    """Why a `check` asked."""
    items: list[Json]
    """What led to it: each with `source`, `title`, `text`, `author` and `url`."""
    run_id: str
    held: bool
    """It goes out by itself unless it is rejected in time."""
    created_at: datetime
    expires_at: datetime

    def to_json(self) -> Json:
        return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in vars(self).items()}


def pending(tx: Transaction, now: datetime, agent: str | None = None) -> list[PendingAction]:
    return [describe_row(tx, row) for row in outbox.still_open(tx, agent) if _waits(row) and not _expired(row, now)]


def in_doubt(tx: Transaction, agent: str | None = None) -> list[PendingAction]:
    return [describe_row(tx, row) for row in outbox.still_open(tx, agent) if row.state == "maybe_sent"]


def local_user() -> str:
    """Who decides, when a decision is made on this machine."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "the owner"


def describe_row(tx: Transaction, row: EffectRow) -> PendingAction:
    pks = row.about.get("items") or [pk for line in row.about.get("lines", ()) for pk in line["items"]]
    shown = ("title", "text", "author", "url")
    message, run = message_of(row) if row.message else None, tx.get(RunRow, row.run)
    return PendingAction(
        id=row.id,
        agent=row.agent,
        action=row.action,
        payload=payload_of(row),
        recipient=row.recipient,
        hash=row.hash,
        editable=_text_of(message) if message else json.dumps(row.parts[0], indent=2, ensure_ascii=False),
        reason=row.about.get("why", ""),
        items=[{"source": i.source} | {key: i.data.get(key, "") for key in shown} for i in inbox.by_pk(tx, pks)],
        run_id=run.id if run else "",
        held=row.hold is not None,
        created_at=row.created_at,
        expires_at=row.expires_at,
    )


def find(tx: Transaction, effect_id: str, agent: str | None = None, *, lock: bool = False) -> EffectRow:
    row = tx.get(EffectRow, effect_id.strip().lower(), lock=lock)
    if row is None or agent not in (None, row.agent):
        name = visible(shorten(effect_id, 40))
        raise UsageError(f"no action has the id {name}; `allswell approvals` and `allswell status` list them")
    return row


async def approve(
    runtime: Runtime,
    effect_id: str,
    *,
    by: str,
    agent: AgentSpec | None = None,
    shown: str | None = None,
    edit: str | Json | None = None,
) -> EffectRow:
    """`shown` is the hash of the payload that the person saw. An `edit` needs the `agent`, to validate it."""
    with runtime.database.read() as tx:
        row = _undecided(find(tx, effect_id, agent.name if agent else None), shown, runtime.clock.now())
    changes = {}
    if edit is not None:
        if agent is None:
            raise UsageError(f"an edit must be validated by {row.agent}, which has no file here; edit it from Python")
        changes = await _edited(runtime, agent, row, edit)
    decision: Literal["edited", "approved"] = "edited" if changes.get("hash", row.hash) != row.hash else "approved"
    return _decide(runtime, row, by, decision, state="ready", **changes)


def reject(
    runtime: Runtime, effect_id: str, *, by: str, agent: str | None = None, shown: str | None = None, reason: str = ""
) -> EffectRow:
    with runtime.database.read() as tx:
        row = _undecided(find(tx, effect_id, agent), shown, runtime.clock.now())
    reason = redact_credentials(reason.strip())[:2000]
    return _decide(runtime, row, by, "rejected" if row.hold is None else "vetoed", state="rejected", reason=reason)


def resolve(runtime: Runtime, effect_id: str, *, sent: bool, by: str, agent: str | None = None) -> EffectRow:
    """A person says what became of a `maybe_sent` row. One that was not sent is then sent."""
    with runtime.database.write() as tx:
        row, now = find(tx, effect_id, agent, lock=True), runtime.clock.now()
        if row.state != "maybe_sent":
            raise UsageError(f"{row.id} is {row.state}; only a maybe_sent action can be resolved")
        receipt = {"result": "Done. The owner confirmed it after an unclear ending, so its result is not known."}
        about = {name: value for name, value in row.about.items() if name != "doubt"}
        receipts = [*row.receipts, receipt] if sent else row.receipts
        runtime.log(tx, row.agent, None, "resolved", id=row.id, sent=sent, by=by)
        values = {"state": "ready", "sender": None, "resends": 0, "attempts": 0, "error": "", "next_at": now}
        return outbox.move(tx, row, receipts=receipts, about=about, **values)


def _waits(row: EffectRow) -> bool:
    return row.state == "awaiting_approval" or (row.state == "ready" and row.hold is not None)


def _expired(row: EffectRow, now: datetime) -> bool:
    """By the clock, whether or not a runner has noticed yet."""
    return row.state == "expired" or (row.state == "awaiting_approval" and now >= row.expires_at)


def _undecided(row: EffectRow, shown: str | None, now: datetime) -> EffectRow:
    if row.decided_at:
        raise UsageError(
            f"{row.id} was already {row.decision} by {row.decided_by} on {row.decided_at:%Y-%m-%d %H:%M} UTC"
        )
    if _expired(row, now):
        raise UsageError(f"{row.id} has expired, and will not be carried out")
    if not _waits(row):
        raise UsageError(f"{row.id} is {row.state}{row.error and f' ({row.error})'}, and waits for no decision")
    if shown is not None and shown != row.hash:
        raise UsageError(f"{row.id} is not what was shown to you; look at it again")
    return row


def _decide(
    runtime: Runtime,
    seen: EffectRow,
    by: str,
    decision: Literal["approved", "edited", "rejected", "vetoed"],
    **changes: Any,
) -> EffectRow:
    with runtime.database.write() as tx:
        now = runtime.clock.now()
        row = _undecided(find(tx, seen.id, lock=True), seen.hash, now)
        action = trust.action_key(row.kind, row.action)
        tx.add(DecisionRow(agent=row.agent, action=action, basis=row.trust_basis, decision=decision, by=by, at=now))
        Incidents(runtime, tx, row.agent).withdraw(row.id)
        runtime.log(tx, row.agent, None, "decided", id=row.id, action=row.action, decision=decision, by=by)
        return outbox.move(tx, row, decision=decision, decided_by=by, decided_at=now, hold=None, next_at=now, **changes)


def _text_of(message: Message) -> str:
    return message.body or as_text(dataclasses.replace(message, title="", lead=(), footer=()))


async def _edited(runtime: Runtime, agent: AgentSpec, row: EffectRow, edit: str | Json) -> Json:
    """The row's new fields. An edit changes what is said, never to whom."""
    written = redact_credentials(edit if isinstance(edit, str) else json.dumps(edit))
    if len(written) > MAX_EDIT:
        raise UsageError(f"an edit may have at most {MAX_EDIT:,} characters")
    if row.message:
        text = edit.get("text") if isinstance(edit, dict) and set(edit) == {"text"} else edit
        if not isinstance(text, str) or not text.strip():
            raise UsageError("the edit of a message is its new text, which cannot be empty; to send nothing, reject it")
        return _reworded(agent, row, redact_credentials(text).removeprefix("\ufeff").replace("\r\n", "\n").strip())
    try:
        arguments = json.loads(written.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the edit is not valid JSON ({error}); nothing was changed") from None
    if not isinstance(arguments, dict):
        raise UsageError("the edit of a tool call is a JSON object of its arguments; nothing was changed")
    from allswell.runs.tasks import owners_tools

    async with runtime.context(agent) as context:
        try:
            tool = next((tool for tool in await owners_tools(agent, context, True) if tool.name == row.action), None)
            arguments = tool.validate(arguments) if tool else None
        except (BadArguments, Unreadable) as error:
            raise UsageError(f"the edit was not accepted, and nothing was changed: {describe(error)}") from None
    if arguments is None:
        raise UsageError(f"{row.action} is not one of the tools in the agent's settings, so it cannot be edited")
    return {"parts": [arguments], "hash": fingerprint([row.action, arguments])}


def _reworded(agent: AgentSpec, row: EffectRow, text: str) -> Json:
    message, destination = message_of(row), agent.deliver.get(row.action)
    if text == _text_of(message).strip():
        return {}
    if destination is None or fingerprint(destination.recipient(message.origin)) != row.recipient_hash:
        raise UsageError(f"the destination {row.action} has changed since this was drafted; reject it")
    return addressed(
        destination, dataclasses.replace(message, body=text, sections=message.sections if message.body else ())
    )
