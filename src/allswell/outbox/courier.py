"""Takes one outbox row as far as it can go, by the moves in `states.py`."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol

from allswell.errors import NotSent, describe
from allswell.outbox import settling, states
from allswell.outbox.queueing import in_words
from allswell.protocols.context import Context
from allswell.protocols.destination import Found, Parcel, WhenUnclear
from allswell.redaction import in_strings, redact_credentials
from allswell.runtime.incidents import Incidents
from allswell.runtime.scope import Scope
from allswell.store import incidents, outbox
from allswell.store.rows import OPEN, EffectRow
from allswell.text import Json, fingerprint

GIVE_UP_AFTER = timedelta(days=14)
LOOK_UP_FOR, ASK_AGAIN_FOR = timedelta(days=1), timedelta(days=3)
# Found this long past its end, a row may be the victim of a wrong clock, which gets time to be put right.
LONG_OVER, SECOND_LOOK_AFTER = timedelta(days=30), timedelta(days=1)
SEND_SECONDS, LOOK_UP_SECONDS = 660, 120
# Waits that are this short, and this few, are sat out within the run.
PATIENCE_SECONDS, PATIENT_TIMES = 65, 3
RESENDS = {"look_up": 1, "resend": 2, "ask": 0}


class Carrier(Protocol):
    """A destination, or a tool dressed as one."""

    @property
    def when_unclear(self) -> WhenUnclear: ...
    async def send(self, context: Context, parcel: Parcel) -> Json: ...
    async def find(self, context: Context, parcel: Parcel) -> Found | None: ...
    def seconds_until_visible(self) -> float: ...


HeldUpBy = Literal["receiver", "check", "last look"]
BeforeSending = Callable[["Courier"], Awaitable[bool]]


def back_off(failures: int, first: float = 30, most: float = 3600) -> timedelta:
    return timedelta(seconds=min(first * 2 ** min(failures, 20), most))


class Courier:
    """It holds the row's lock, so a `sending` row that it finds was left by an earlier holder.

    `carrier` is `None` when the row's tool or destination has gone. `before_sending` is called once, before
    a wholly unsent row leaves; it may change or finish the row, and returns whether to go on.
    """

    def __init__(
        self,
        scope: Scope,
        row: EffectRow,
        carrier: Carrier | None,
        before_sending: BeforeSending | None = None,
    ) -> None:
        self.scope, self.row = scope, row
        self._carrier, self._before_sending = carrier, before_sending
        self._patience = PATIENT_TIMES

    async def carry(self, *, at_once: bool = False) -> EffectRow:
        """`at_once` skips a back-off, but never a hold or an approval."""
        going = True
        while going:
            try:
                going = await self._step(at_once)
            except outbox.Overtaken:
                with self.scope.database.read() as tx:
                    self.row = tx.one(EffectRow, self.row.id)
            at_once = True
        return self.row

    def move(self, move: states.Move = outbox.change, /, **values: Any) -> None:
        with self.scope.lock.write() as tx:
            self.row = move(tx, self.row, **values)

    def finish(self, move: states.Move, **values: Any) -> bool:
        """The row's end and all that follows from it, in one transaction."""
        with self.scope.lock.write() as tx:
            self.row = settling.finish(self.scope, tx, self.row, move, **values)
        return False

    def postpone(self, error: str, wait: timedelta | None = None, *, by: HeldUpBy = "receiver") -> bool:
        """`by` is what holds it up. The owner is told again when that changes."""
        row, next_at = self.row, self.scope.now() + (wait or back_off(self.row.attempts))
        about = row.about | {"held_up_by": by}
        self.move(states.postponed, error=error, attempts=row.attempts + 1, sender=None, next_at=next_at, about=about)
        return False

    async def _step(self, at_once: bool) -> bool:
        row, now = self.row, self.scope.now()
        if row.state not in OPEN:
            # A person has ended it, without the lock. What follows from that is done here.
            return self.finish(outbox.change) if row.next_at else False
        if self._doubts_the_clock():
            return False
        if row.state == "awaiting_approval":
            return self.finish(states.expired, error="nobody decided in time") if now >= row.expires_at else False
        if row.state == "sending":
            self._unclear("the process ended or lost its lock while sending")
            return True
        if not at_once and (row.next_at is None or row.next_at > now):
            return False
        return await (self._clear_up() if row.state == "maybe_sent" else self._attempt())

    def _doubts_the_clock(self) -> bool:
        """Time alone expires a row or ends its hold, and neither can be undone."""
        row, now = self.row, self.scope.now()
        waits = row.state == "awaiting_approval" or (row.state == "ready" and (row.hold is not None or row.attempts))
        if not waits or row.kind == "notice" or row.next_at is None or now - row.expires_at <= LONG_OVER:
            return False
        if row.next_at - row.expires_at > LONG_OVER:
            return now < row.next_at
        self.move(next_at=now + SECOND_LOOK_AFTER)
        return True

    async def _attempt(self) -> bool:
        row, carrier, now = self.row, self._carrier, self.scope.now()
        if len(row.receipts) == len(row.parts):
            return self.finish(states.confirmed, error="")
        if carrier is None:
            return self.finish(states.refused, error="its recipient or tool is no longer the one in the agent's file")
        if row.about.get("undecided"):
            return self._ask_again()
        if row.hold is not None:
            return self._sit_out_hold(timedelta(seconds=row.hold))
        if row.attempts and now - max(row.created_at, row.decided_at or row.created_at) > GIVE_UP_AFTER:
            return self.finish(states.expired, error=f"still not sent after {GIVE_UP_AFTER.days} days: {row.error}")
        if self._before_sending and not row.receipts:
            check, self._before_sending = self._before_sending, None
            return await check(self)
        if carrier.when_unclear == "look_up" and isinstance(found := await self._look_up(carrier), Found):
            return self._take(found)
        return await self._send(carrier)

    async def _send(self, carrier: Carrier) -> bool:
        self.scope.runtime.at_safe_step()
        now = self.scope.now()
        self.move(states.began_sending, sender=self.scope.runtime.process.id, tried_at=now, next_at=now)
        try:
            async with asyncio.timeout(None if self.row.kind == "tool" else SEND_SECONDS):
                receipt = dict(await carrier.send(self.scope.context, self._parcel()))
        except NotSent as refusal:
            return await self._not_sent(refusal)
        except asyncio.CancelledError:
            with contextlib.suppress(Exception):  # If this cannot be written, the next holder finds `sending`.
                self._unclear("it was cut off by a time limit or a shutdown", sender=None, tried_at=self.scope.now())
            raise
        except Exception as error:
            self._unclear(describe(error), sender=None, tried_at=self.scope.now())
            return True
        return self._confirm(receipt)

    async def _not_sent(self, refusal: NotSent) -> bool:
        if self.row.about.get("doubt") == len(self.row.receipts):
            # This attempt failed, but the one before it may not have.
            self._unclear(describe(refusal), sender=None)
            self.move(next_at=self.scope.now() + back_off(self.row.resends))
            return False
        if refusal.permanent:
            return self.finish(states.refused, error=describe(refusal), sender=None)
        wait = refusal.retry_after
        if wait is not None and self.row.attempts >= PATIENT_TIMES:
            # A receiver that keeps asking for a short wait is backed off from like any other.
            wait = max(wait, back_off(self.row.attempts - PATIENT_TIMES).total_seconds())
        self.postpone(describe(refusal), None if wait is None else timedelta(seconds=min(max(wait, 1), 86_400)))
        return wait is not None and await self._wait(wait)

    async def _clear_up(self) -> bool:
        row, carrier = self.row, self._carrier
        how = carrier.when_unclear if carrier else "ask"
        if carrier is None or how == "ask":
            return self._leave_for_a_person()
        if how == "resend":
            if row.resends >= RESENDS[how]:
                return self._leave_for_a_person()
            self.move(resends=row.resends + 1, about=row.about | {"doubt": len(row.receipts)})
            await self._wait(2**row.resends)
            return await self._send(carrier)

        began = self.scope.now()
        found = await self._look_up(carrier)
        if isinstance(found, Found):
            return self._take(found)
        visible_at = (row.tried_at or began) + timedelta(seconds=carrier.seconds_until_visible())
        if found is None and began < visible_at:
            self.move(next_at=visible_at)
            return await self._wait((visible_at - self.scope.now()).total_seconds())
        with self.scope.database.read() as tx:
            sender_may_wake = self.scope.runtime.process.may_still_act(tx, row.sender)
        if found is None and not sender_may_wake and row.resends < RESENDS[how]:
            self.move(states.cleared_up, resends=row.resends + 1, sender=None, next_at=began)
            return True
        # It may yet turn up, so keep looking for a while.
        age = began - (row.tried_at or began)
        self.move(
            next_at=began + min(max(age, timedelta(minutes=1)), timedelta(hours=1)) if age < LOOK_UP_FOR else None
        )
        return False

    async def _look_up(self, carrier: Carrier) -> Found | Exception | None:
        """Only `None` means that it is not there."""
        try:
            async with asyncio.timeout(LOOK_UP_SECONDS):
                return await carrier.find(self.scope.context, self._parcel())
        except Exception as error:
            return error

    def _take(self, found: Found) -> bool:
        if found.hash != self._parcel().hash:
            error = "another message with its key is already there, so this database may be older than that message"
            return self.finish(states.refused, error=error, about=self.row.about | {"conflict": True})
        return self._confirm(found.receipt)

    def _confirm(self, receipt: Json) -> bool:
        # A receiver may echo what it was sent, its token included.
        receipt = in_strings(json.loads(json.dumps(receipt, default=str)), redact_credentials)
        values = {"receipts": [*self.row.receipts, receipt], "error": "", "sender": None, "resends": 0, "frozen": True}
        if len(self.row.receipts) + 1 == len(self.row.parts):
            return self.finish(states.confirmed, **values)
        self.move(states.part_confirmed, next_at=self.scope.now(), **values)
        return True

    def _unclear(self, error: str, **values: Any) -> None:
        self.move(states.became_unclear, error=error, frozen=True, next_at=self.scope.now(), **values)

    def _leave_for_a_person(self) -> bool:
        if self.row.next_at:
            self.move(next_at=None)
        return False

    def _ask_again(self) -> bool:
        row, scope = self.row, self.scope
        until = scope.now() + ASK_AGAIN_FOR
        with scope.lock.write() as tx:
            about = row.about | {"undecided": False}
            self.row = states.asked_again(tx, row, about=about, next_at=until, expires_at=until)
            question = scope.words("asks", id=row.id, action=in_words(scope, row), until=until)
            Incidents(scope.runtime, tx, row.agent).note("approval", row.id, question, effect=row.id)
        return False

    def _sit_out_hold(self, hold: timedelta) -> bool:
        """The hold begins when the owner has been told: a veto that nobody could give is no consent."""
        row, now = self.row, self.scope.now()
        with self.scope.database.read() as tx:
            told = [note.told_at for note in incidents.about_effect(tx, row.id) if note.told_at]
        began: datetime | None = min(told, default=None) if self.scope.agent.alerts else row.created_at
        if began and now >= began + hold:
            self.move(hold=None)
            return True
        if began is None and now >= row.expires_at:
            return self.finish(states.expired, error="the owner could not be told in time")
        self.move(next_at=(began or now) + hold)
        return False

    async def _wait(self, seconds: float) -> bool:
        if seconds > PATIENCE_SECONDS or not self._patience:
            return False
        self._patience -= 1
        await self.scope.runtime.clock.sleep(max(seconds, 0))
        return True

    def _parcel(self) -> Parcel:
        row = self.row
        payload = row.parts[len(row.receipts)]
        key = f"{row.key}-{len(row.receipts) + 1}"
        return Parcel(
            key=key, payload=payload, hash=fingerprint(payload), created_at=row.not_before, earlier=row.receipts
        )
