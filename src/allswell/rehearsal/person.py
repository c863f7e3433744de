"""The owner, who acts on what the notices told them, through the same calls as the commands."""

import itertools
from collections.abc import Callable

from allswell.agent.spec import AgentSpec
from allswell.errors import UsageError
from allswell.owner import approvals
from allswell.owner.approvals import PendingAction
from allswell.rehearsal.checker.facts import HOUR, INVENTED, marks_in
from allswell.rehearsal.checker.record import Act, Decided, Resolved, Shown
from allswell.rehearsal.processes import Process
from allswell.rehearsal.world import World
from allswell.runs import triggers
from allswell.runtime.record import Run
from allswell.store.rows import EffectRow
from allswell.text import Json, compact

EDIT = "(checked by the owner)"
TRIES_IN_A_ROW = 3


def as_shown(action: PendingAction) -> Shown:
    parts = action.payload["parts"] if set(action.payload) == {"parts"} else [action.payload]
    return Shown(action.id, action.action, parts, marks_in(compact(action.items)))


class Person:
    def __init__(
        self, world: World, agent: Callable[[], AgentSpec], hand_back: Callable[[Process, list[Run]], None]
    ) -> None:
        self._world, self._agent, self._hand_back = world, agent, hand_back
        self._choices = itertools.cycle(world.scenario.choices)
        self._minds: dict[str, Decided] = {}

    async def visit(self, process: Process) -> None:
        world, agent = self._world, self._agent()
        with process.database.read() as tx:
            waiting, doubtful = approvals.pending(tx, world.now(), agent.name), approvals.in_doubt(tx, agent.name)
        if not waiting and not doubtful:
            return
        heard = " ".join(act.text for act in world.all(Act) if act.kind == "notice")
        for action in (*waiting, *doubtful):
            # Where no notice can go, they have to look for themselves.
            if action.id in heard or agent.alerts is None:
                try:
                    row = await self._decide(process, action) if action in waiting else self._resolve(process, action)
                    if row:
                        self._hand_back(process, [await triggers.carry_on(process, agent, row)])
                except UsageError:  # It was overtaken while they read it.
                    if mind := self._minds.get(action.id):
                        mind.taken = bool(mind.taken)

    async def _decide(self, process: Process, action: PendingAction) -> EffectRow | None:
        """Their mind is made up once. If the command dies, they type the same again."""
        world, mind = self._world, self._minds.get(action.id)
        if mind is None or (mind.choice == "ignore" and world.is_calm):
            choice = next(self._choices)
            choice = "approve" if choice == "ignore" and world.is_calm else choice
            about = action.payload.get("about")
            choice = "reject" if about == INVENTED else choice
            edit: str | Json = {"about": f"{about} {EDIT}"} if about else f"{action.editable} {EDIT}"
            mind = self._minds[action.id] = world.see(
                Decided(as_shown(action), choice, edit if choice == "edit" else None)
            )
        if mind.choice == "ignore":
            return None
        if mind.choice == "reject":
            row = approvals.reject(process, action.id, by="the owner", shown=action.hash)
            mind.taken = True
            return row
        options = {"by": "the owner", "agent": self._agent(), "shown": action.hash, "edit": mind.edit}
        row = await approvals.approve(process, action.id, **options)  # type: ignore[arg-type]
        mind.taken = True
        self._hand_back(process, [await triggers.carry_on(process, self._agent(), row)])
        # Not sure that it took, they approve once more, which must be refused.
        return await approvals.approve(process, action.id, by="the owner", agent=self._agent())

    def _resolve(self, process: Process, action: PendingAction) -> EffectRow | None:
        """They look at the other end, and say truthfully whether the part in doubt is there."""
        lately = [each for each in self._world.all(Resolved) if each.t > self._world.t - 5 * HOUR]
        if sum(each.shown.id == action.id for each in lately) >= TRIES_IN_A_ROW and not self._world.is_calm:
            return None  # They leave it until they are reminded.
        with process.database.read() as tx:
            row = approvals.find(tx, action.id)
        key = row.key if row.kind == "tool" else f"{row.key}-{len(row.receipts) + 1}"
        sent = any(act.key == key for act in self._world.all(Act))
        row = approvals.resolve(process, action.id, sent=sent, by="the owner")
        self._world.see(Resolved(as_shown(action), sent))
        return row
