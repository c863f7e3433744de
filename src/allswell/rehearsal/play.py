"""Lives through a scenario: runners tick, posts appear, the owner drops by, and processes die and start again."""

import asyncio
import contextlib
import functools
import itertools
import math
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from unittest import mock

from allswell.agent.spec import AgentSpec
from allswell.alerts import broken
from allswell.connectors.webhook.source import WebhookSource
from allswell.errors import StoreError
from allswell.owner import approvals
from allswell.rehearsal.checker.facts import DAY, HOUR, MINUTE, Post, marks_in
from allswell.rehearsal.checker.promises import Breach, breaches
from allswell.rehearsal.checker.record import Doubted, Ended, Struck
from allswell.rehearsal.person import Person, as_shown
from allswell.rehearsal.processes import Disk, Killed, Process, ping_receiver
from allswell.rehearsal.reader import remark_on_the_last_edition
from allswell.rehearsal.scenario import DOZE, Scenario
from allswell.rehearsal.stand_ins import item_of, with_other_keys, with_stand_ins
from allswell.rehearsal.world import World, current
from allswell.runs import replies, triggers
from allswell.runs.overrun import Overrun
from allswell.runtime.record import Run
from allswell.store import inbox, runs
from allswell.store.rows import REPLIES

POLL, AFTER_FAILURE = 15, 5 * MINUTE
RESTLESS_AFTER = 100
MOST_CALM_ROUNDS = 20
# At the real pace a simulation would be little but polls that bring nothing.
LISTEN_EVERY = timedelta(hours=2)

Errand = Callable[[Process], Awaitable[Sequence[Run] | None]]


class Simulation:
    def __init__(self, scenario: Scenario, disk: Disk, *, kill_at: int | None = None) -> None:
        """`kill_at` is an index into the `points` of an undisturbed simulation."""
        self.scenario, self.disk, self.kill_at = scenario, disk, kill_at
        self.world = World(scenario)
        self._as_written = with_stand_ins(scenario.agent, self.world)
        self.points: list[str] = []
        self.breaches: list[Breach] = []
        self._processes: dict[str, Process] = {}
        self._errands = itertools.count(1)
        self._busy, self._due_at = 0, scenario.start
        self._stirred: list[asyncio.Event] = []
        self._person = Person(self.world, lambda: self.agent, self._hand_back)

    @property
    def agent(self) -> AgentSpec:
        """As its file is now."""
        return with_other_keys(self._as_written) if self.world.spells("file") else self._as_written

    def play(self) -> "Simulation":
        self.disk.prepare()
        # The tasks of a dead process end in `Killed`, and nobody is left to collect that.
        self.world.timeline.set_exception_handler(lambda loop, context: None)
        slowly = mock.patch.object(replies, "LISTEN_EVERY", LISTEN_EVERY)
        with slowly, ping_receiver(), asyncio.Runner(loop_factory=lambda: self.world.timeline) as runner:
            runner.run(self._live())
        return self

    def is_fatal(self, point: str) -> bool:
        world = self.world
        if world.is_calm:
            return False
        self.points.append(point)
        chance = self.scenario.kill_chance
        if len(self.points) - 1 == self.kill_at or (chance and world.dice.random() < chance):
            world.see(Struck("process", point))
            return True
        return world.fault("process", point) is not None

    def bury(self, role: str) -> None:
        self._processes.pop(role).bury()

    async def _live(self) -> None:
        async with asyncio.TaskGroup() as group:
            self._group = group
            for number in range(self.scenario.runners):
                self._start(self._runner(f"runner {number}"))
            self._start(self._happenings())
            self._start(self._owner())
            self._start(self._reader())
            try:
                await self._until_settled()
            finally:
                for role in list(self._processes):
                    self._processes.pop(role).bury()
                for task in asyncio.all_tasks() - {asyncio.current_task()}:
                    task.cancel()

    def _start(self, work: Awaitable[None]) -> None:
        self._group.create_task(work)  # type: ignore[arg-type]

    async def _until_settled(self) -> None:
        """The calm lasts until nothing is owed, and then one round more, in which nothing may be done again."""
        world, slots, clean = self.world, self.agent.slots, 0
        await asyncio.sleep(self.scenario.storm)
        rounds_left, fewest_owed = MOST_CALM_ROUNDS, math.inf
        while rounds_left:
            world.notified.set()
            until_slot = (slots.after(world.now()) - world.now()).total_seconds() if slots else 0
            await asyncio.sleep(max(until_slot + 3 * HOUR, DAY / 2))
            while self._busy:
                await asyncio.sleep(POLL)
            with self.disk.database.read() as tx:
                world.listed = {
                    mark: state
                    for state in ("pending", "parked")
                    for row in inbox.items(tx, self.agent.name, state, 10_000)
                    for mark in marks_in(row.data.get("title", ""))
                }
                parked = inbox.items(tx, self.agent.name, "parked", 10_000)
                world.parked_replies = {row.data["id"] for row in parked if row.source == REPLIES}
            self.breaches = breaches(world)
            clean = 0 if self.breaches else clean + 1
            if clean == 2 or any(not breach.may_mend for breach in self.breaches):
                return
            # A tight budget may let a backlog through at one item a day.
            rounds_left = MOST_CALM_ROUNDS if len(self.breaches) < fewest_owed else rounds_left - 1
            fewest_owed = min(fewest_owed, len(self.breaches))

    async def _do(self, role: str, errand: Errand) -> Sequence[Run] | None:
        """In the process that has this role, started anew if need be. `None` if it did not get to the end."""
        world = self.world
        if world.fault("machine"):
            return None
        if role not in self._processes:
            self._processes[role] = Process(world, self.disk, self.is_fatal)
        process = self._processes[role]
        process.errand = next(self._errands)
        current.set(process)
        self._busy += 1
        try:
            done = await errand(process) or ()
            self._hand_back(process, done)
        except (Killed, StoreError):
            world.cut_short.add(process.errand)
            if role in self._processes and (process.dead or not role.startswith("runner")):
                self.bury(role)
            self._stir()
            return None
        finally:
            self._busy -= 1
        return done

    def _hand_back(self, process: Process, done: Sequence[Run]) -> None:
        for run in done:
            self.world.see(Ended(run.outcome, run.detail, run.slot, run.trigger, run=run.id))
        if troubled := [run for run in done if not run.ok]:
            with process.database.read() as tx:
                for action in approvals.in_doubt(tx, self.agent.name):
                    if action.run_id and any(action.run_id == run.id or action.id in run.detail for run in troubled):
                        self.world.see(Doubted(as_shown(action)))

    async def _insist(self, role: str, errand: Errand) -> None:
        while await self._do(role, errand) is None:
            await self._back_off()
        self._processes.pop(role).bury()
        self._stir()

    async def _back_off(self) -> None:
        off = [spell.end - self.world.t for spell in self.world.spells("machine")]
        await asyncio.sleep(max([AFTER_FAILURE, *off]))

    def _stir(self) -> None:
        for event in self._stirred:
            event.set()

    async def _runner(self, role: str) -> None:
        stirred, restless, endings = asyncio.Event(), 0, list[str]()
        self._stirred.append(stirred)
        while not self.world.restless:
            clock = self.world.spells("clock")
            done = await self._do(role, self._advance)
            if done is None:
                await self._back_off()
                continue
            if self.world.spells("clock") != clock:
                continue  # A real runner looks at its clock every minute, and this one was busy when it jumped.
            endings += [run.outcome for run in done if run.slot][-1:]
            try:
                wait = self._until_due(role)
            except StoreError:
                wait = AFTER_FAILURE
            restless = restless + (not self._busy) if wait == 0 else 0
            self.world.restless = restless >= RESTLESS_AFTER
            if len(endings) >= 3 and len(set(endings[-3:])) == 1 and wait and self.scenario.beats_fast:
                wait = DOZE
            stirred.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait or POLL):
                    await stirred.wait()
                    endings.clear()

    async def _advance(self, process: Process) -> list[Run]:
        try:
            return await triggers.advance(process, self.agent)
        except Overrun as error:
            # Once a clock has leapt, or been put right, a run that began just before seems to be long overdue.
            t, spells = self.world.t, self.scenario.spells
            if not any(each.subject == "clock" and each.start <= t < each.end + HOUR for each in spells):
                raise
            await broken.report_crash(process, self.agent, error)
            await asyncio.sleep(AFTER_FAILURE)
            return []

    def _until_due(self, role: str) -> float:
        """A real runner asks every few seconds. This finds by halving the moment at which it would hear yes."""
        process, name = self._processes[role], self.agent.name
        now = process.clock.now()
        if name in triggers.due(process):
            return 0
        early, late = 0.0, 8.0 * DAY
        with process.database.read() as tx:

            def is_due(seconds: float) -> bool:
                return name in runs.agents_due(tx, now + timedelta(seconds=seconds))

            if self.agent.slots:
                late = (self.agent.slots.after(now) - now).total_seconds()
            if not is_due(late - 1):
                return late
            # Mostly it is still the moment that was found last time.
            if POLL < (known := (self._due_at - now).total_seconds()) < late and not is_due(known - POLL):
                early, late = (known - POLL, known) if is_due(known) else (known, late)
            while late - early > POLL:
                middle = (early + late) / 2
                early, late = (early, middle) if is_due(middle) else (middle, late)
        self._due_at = now + timedelta(seconds=late)
        return late

    async def _happenings(self) -> None:
        scenario, world = self.scenario, self.world
        noticed = [spell for spell in scenario.spells if spell.subject == "clock" or self.scenario.beats_fast]
        edges = [edge for spell in noticed for edge in (spell.start, spell.end)]
        moments: list[tuple[float, Post | None]] = [(edge, None) for edge in edges]
        for at, post in sorted([*moments, *((post.at, post) for post in scenario.posts)], key=lambda pair: pair[0]):
            await asyncio.sleep(at - world.t)
            if post:
                world.posts.append(post)
                if isinstance(self._as_written.sources.get(post.source), WebhookSource):
                    self._start(self._insist(f"hook {post.mark}", functools.partial(self._deliver, post)))
                elif not self.agent.slots:
                    self._start(self._insist(f"caller {post.mark}", functools.partial(self._ask, post)))
            if post is None or self.scenario.beats_fast:
                self._stir()

    async def _deliver(self, post: Post, process: Process) -> None:
        key = dict(zip(self._as_written.sources, self.agent.sources, strict=True))[post.source]
        triggers.receive(process, self.agent, key, item_of(post, self.world))

    async def _ask(self, post: Post, process: Process) -> list[Run]:
        """Nothing wakes this agent by itself, so somebody runs it."""
        prompt = None if self.agent.sources else post.words["title"]
        return [await triggers.start(process, self.agent, prompt=prompt, run_id=prompt and post.mark)]

    async def _reader(self) -> None:
        for remark in sorted(self.scenario.remarks, key=lambda remark: remark.at):
            await asyncio.sleep(remark.at - self.world.t)
            remark_on_the_last_edition(self.world, remark)

    async def _owner(self) -> None:
        world = self.world
        while True:
            await world.notified.wait()
            await asyncio.sleep(min(self.scenario.person_takes, 2 * HOUR if world.is_calm else math.inf))
            world.notified.clear()
            await self._insist("owner", self._person.visit)
