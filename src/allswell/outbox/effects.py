"""A task's way to the outbox: each call with an effect, or that needs approval, becomes a row."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Sequence

from allswell.agent import permissions
from allswell.agent.spec import AgentSpec
from allswell.agent.subagents import SubAgent
from allswell.errors import NotSent, Unreadable, describe
from allswell.inbox.conversations import has_moved_on
from allswell.inbox.recheck import recheck
from allswell.loop.history import History
from allswell.loop.results import result_of
from allswell.loop.steps import Stop
from allswell.loop.task import Decision, Result
from allswell.outbox import states
from allswell.outbox.courier import BeforeSending, Courier
from allswell.outbox.delivery import courier_for
from allswell.outbox.queueing import has_acted, items_answered, key_for, passing, queue
from allswell.protocols.context import Context
from allswell.protocols.destination import Found, Parcel, WhenUnclear
from allswell.protocols.settings import Approval
from allswell.protocols.tool import Tool, ToolContext
from allswell.runtime import record
from allswell.runtime.work import Work
from allswell.store import inbox, outbox
from allswell.store.rows import OPEN, REPLIES, EffectRow, ItemRow, TaskRow
from allswell.text import Json, compact
from allswell.tools.results import BadResult

RESOLVED = "its item was resolved meanwhile"
OVERTAKEN = "a newer message came"


class Sending(Tool):
    """A tool whose call becomes a message to a destination."""

    @abstractmethod
    def prepare(
        self, arguments: Json, history: History, earlier: Iterable[EffectRow]
    ) -> tuple[Approval, Json] | Result:
        """The outbox row's approval and fields, or a refusal."""

    async def call(self, arguments: Json, context: ToolContext) -> object:
        raise TypeError("a send goes through its destination")


class TaskEffects:
    def __init__(self, work: Work, task: TaskRow, history: History, items: Sequence[ItemRow]) -> None:
        self._work, self._scope, self._task, self._history, self._items = work, work.scope, task, history, items
        with work.scope.database.read() as tx:
            self._rows = {row.key: row for row in outbox.of_task(tx, task.pk)}
        # A person is retrying a parked item. The model is now told of what parked it, and can try anew.
        given_up = history.stopped and history.stopped.reason == "given_up"
        ended = (row for row in self._rows.values() if row.state not in OPEN and row.run != work.run.pk)
        # If the process died between giving up and parking, no run since the row's has put its mark on the items.
        parked_in = max((item.run or 0 for item in items), default=work.run.pk)
        self._forgiven = {row.key for row in ended if given_up and parked_in >= (row.run or 0)}
        self._agent, self._root, self._prefix = work.scope.agent, task.key, ""
        self._inner_limits: dict[str, int] = {}
        """`limits.effects` of each sub-agent on the way here, by its place."""

    def within(self, place: str, name: str, agent: AgentSpec) -> "TaskEffects":
        """Its rows are this task's, so they share its queue, its caps and its fate."""
        inner = copy.copy(self)
        inner._agent, inner._root, inner._prefix = agent, key_for(self._task.key, place), f"{self._prefix}{name}."
        inner._inner_limits = self._inner_limits | {place: agent.limits.effects}
        return inner

    def key(self, turn: int, position: int) -> str:
        return key_for(self._root, turn, position)

    def has(self, key: str) -> bool:
        return key in self._rows

    def is_needed(self, tool: Tool) -> bool:
        return tool.options.effect != "read" or permissions.approval_of_tool(self._agent, tool.options).level != "auto"

    async def perform(self, tool: Tool, arguments: Json, context: ToolContext, decision: Decision) -> Result | Stop:
        row = self._rows.get(context.key)
        check = self._check_for(row)
        if row is None:
            prepared = self._prepare(tool, arguments)
            if isinstance(prepared, Result):
                return prepared
            if self._work.run.dry_run and isinstance(tool, SubAgent):
                return Result("ok", arguments["request"])
            if self._work.run.dry_run:
                self._work.not_done.append(f"{self._prefix}{tool.name} {compact(arguments)}")
                return Result("ok", "This is a dry run, so it was not really done. Go on as if it had been.", "none")
            row = self._queue(tool, context.key, decision, *prepared)
        if row.kind == "send":
            courier = courier_for(self._scope, row, self._scope.agent.deliver.get(row.action), check)
        else:
            courier = Courier(self._scope, row, _ToolCarrier(tool, context), check)
        row = self._rows[context.key] = await courier.carry(at_once=self._work.at_once)
        return self._result(row)

    def _check_for(self, row: EffectRow | None) -> BeforeSending | None:
        """If the row has waited, or its item has. Once the task has acted, it may have resolved that itself."""
        if row and row.tried_at is None and self._items_of(row):
            return self._still_the_last_word
        if not self._items:
            return None
        has_waited = self._items[-1].read_at < self._work.meter.began
        is_stale = row is not None or (has_waited and not any(map(has_acted, self._rows.values())))
        return self._still_wanted if is_stale else None

    def _items_of(self, row: EffectRow) -> Sequence[ItemRow]:
        """Those whose conversation the row answers. The reader's next reply overtakes nothing that they asked for."""
        if "answered_item" not in row.about:
            return [item for item in self._items if item.source != REPLIES]
        with self._scope.database.read() as tx:
            return inbox.by_pk(tx, items_answered(row.about))

    def _prepare(self, tool: Tool, arguments: Json) -> tuple[Approval, Json] | Result:
        """The row's approval and fields, or a refusal."""
        if isinstance(tool, Sending):
            return tool.prepare(arguments, self._history, self._rows.values())
        for place, limit in self._inner_limits.items() if tool.options.effect != "read" else ():
            if sum(row.counted and place in row.about.get("within", ()) for row in self._rows.values()) >= limit:
                return Result("refused", f"Not run: limits.effects ({limit}) allows no further effect.")
        action = self._prefix + tool.name
        fields = {"kind": "tool", "action": action, **passing(action, arguments)}
        return permissions.approval_of_tool(self._agent, tool.options), fields

    def _queue(self, tool: Tool, key: str, decision: Decision, approval: Approval, fields: Json) -> EffectRow:
        if decision.verdict == "ask":
            approval = Approval.model_construct(level="ask", expires=approval.expires)
        counted = tool.options.effect != "read"
        about = fields.get("about", {}) | {"items": [row.pk for row in self._items], "why": decision.reason}
        about |= {"within": list(self._inner_limits)} if self._inner_limits else {}
        with self._scope.lock.write() as tx:
            if counted:
                self._work.meter.reserve_effect(tx, sum(row.counted for row in self._rows.values()))
            fields |= {"key": key, "task": self._task.pk, "counted": counted, "about": about}
            return queue(self._scope, tx, self._work.run, approval=approval, **fields)

    async def _still_wanted(self, courier: Courier) -> bool:
        found = await recheck(self._scope, self._items[-1:])
        if error := next(iter(found.unknown.values()), None):
            return courier.postpone(f"its item could not be checked at the source: {describe(error)}", by="check")
        if found.resolved:
            return courier.finish(states.cancelled, error=RESOLVED, about=courier.row.about | {"resolved": True})
        return True

    async def _still_the_last_word(self, courier: Courier) -> bool:
        """For a draft that has waited. Once it has been tried, it goes as it would have but for the outage."""
        if not await self._still_wanted(courier):
            return False
        items = self._items_of(courier.row)
        try:
            if not await has_moved_on(self._scope, items, courier.row.created_at):
                return True
        except Unreadable as error:
            return courier.postpone(
                f"its conversation in {items[-1].source} could not be read again: {describe(error)}", by="last look"
            )
        return courier.finish(states.superseded, error=OVERTAKEN, about=courier.row.about | {"overtaken": True})

    def _result(self, row: EffectRow) -> Result | Stop:
        if row.state in OPEN:
            outcome, detail = record.standing(row) or ("undelivered", "")
            return Stop(outcome, detail, reason="waiting")
        if row.state == "confirmed":
            text = str(row.receipts[0].get("result", "Done.")) if row.kind == "tool" else "Sent."
            if row.decision == "edited":
                edit = row.message.get("body", "") if row.message else row.parts[0]
                text = f"The owner changed it first, to: {compact(edit)}\n{text}"
            return Result("ok", text, row.id)
        if row.state == "rejected":
            why = f" Their reason: {row.reason}" if row.reason else ""
            return Result("refused", f"The owner rejected this.{why}", row.id)
        if row.state == "refused" and row.kind == "tool":
            return Result("failed", row.error, row.id)
        if row.about.get("resolved"):
            return Stop("quiet", RESOLVED)
        if row.about.get("overtaken"):
            return Stop("quiet", OVERTAKEN)
        if row.key in self._forgiven:
            return Result("refused", f"Not done: {row.error}. The owner asks you to try again.", row.id)
        return Stop("failed", f"{row.action} ({row.id}) was not carried out: {row.error}", reason="given_up")


class _ToolCarrier:
    """A tool in a destination's clothes. The row's one part is its arguments, and the receipt holds its result."""

    def __init__(self, tool: Tool, context: ToolContext) -> None:
        self._tool, self._context = tool, context

    @property
    def when_unclear(self) -> WhenUnclear:
        return "ask" if self._tool.options.effect == "write" else "resend"

    async def send(self, context: Context, parcel: Parcel) -> Json:
        is_read = self._tool.options.effect == "read"
        try:
            return {"result": await result_of(self._tool, parcel.payload, self._context)}
        except Exception as error:
            if is_read or isinstance(error, NotSent):
                # The model hears of it at once and decides what to do. The outbox does not try again.
                raise NotSent(describe(error), permanent=True) from None
            if isinstance(error, BadResult):
                why = describe(error)
                return {"result": f"Done, but its result cannot be shown: {why}", "warning": why}
            raise

    async def find(self, context: Context, parcel: Parcel) -> Found | None:
        raise NotImplementedError("a tool's calls cannot be looked up")

    def seconds_until_visible(self) -> float:
        return 0
