"""What a process that stays does around its runner: it ticks, follows the files, and hears Slack's buttons."""

import asyncio
import contextlib
import gc
import logging
from collections.abc import Coroutine
from datetime import datetime, timedelta
from typing import Any, Protocol

from allswell.alerts import outage
from allswell.errors import AllswellError, StoreError, describe
from allswell.runners import backups
from allswell.runners.buttons import Buttons
from allswell.runners.pulse import Pulse
from allswell.runners.roster import Roster
from allswell.runners.stopping import Stop
from allswell.runners.watchdog import Watchdog
from allswell.store.database import Replaced

REFRESH_EVERY, COMPLAIN_EVERY = timedelta(minutes=1), timedelta(minutes=5)
BACKUP_TRIED_EVERY = timedelta(minutes=10)
# An editor may save a file that is half written.
BROKEN_FOR = timedelta(seconds=10)
# A database server that restarts is back sooner.
OUTAGE_AFTER = timedelta(seconds=10)
LOOK_SECONDS = 2.0
_YOUNG_OBJECTS = 10_000

logger = logging.getLogger("allswell")


class Runner(Protocol):
    def wake(self, name: str) -> None:
        """Something was just stored for this agent. It is only a short cut: `dispatch` would find it too."""

    async def dispatch(self) -> None:
        """Have each agent of `Roster.due` advanced, without waiting for any."""

    async def run(self, stop: Stop) -> None:
        """Return when a stop has been asked for and the runs under way have been seen out."""


class Resident:
    def __init__(self, roster: Roster, runner: Runner) -> None:
        self.roster, self.runner = roster, runner
        self.pulse, self.stop = Pulse(roster.runtime), Stop(roster.runtime)
        self._clock, self._buttons = roster.runtime.clock, Buttons(roster, runner.wake)
        self._errands: dict[str, asyncio.Task[None]] = {}
        self._last: dict[str, datetime] = {}
        self._down_since: datetime | None = None
        self.fatal: AllswellError | None = None
        """Why it stopped by itself, for its service manager to start it again."""
        self.watchdog = Watchdog(roster)
        self._stamp: int | None = None
        self._broken_since: dict[str, datetime] = {}

    async def run(self, *others: Coroutine[Any, Any, None]) -> None:
        """Until a stop is asked for. `others`, such as the web server, must end by themselves then."""
        # What is loaded by now stays for good, and a full collection over it would hold up every agent.
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        try:
            async with asyncio.TaskGroup() as group:
                for work in (self.runner.run(self.stop), *others):
                    group.create_task(work)
                loops = [group.create_task(self._keep_ticking()), group.create_task(self._keep_looking())]
                await self.stop.asked.wait()
                logger.info("stopping")
                for loop in loops:
                    loop.cancel()
        finally:
            await asyncio.gather(self._buttons.close(), self.stop.see_out(list(self._errands.values())))
        if self.fatal:
            raise self.fatal

    async def tick(self) -> None:
        try:
            self.pulse.check_for_a_restore()
            await self.runner.dispatch()
            self.pulse.finished()
            self.watchdog.feed()
        except MemoryError:
            self.pulse.failed()  # If it lasts, the watchdog ends the process.
        except Exception as error:
            self.pulse.failed()
            self.watchdog.feed()
            if self._is_time("cannot tick", COMPLAIN_EVERY):
                logger.error("cannot tick: %s", describe(error), exc_info=not isinstance(error, AllswellError))
            await self._in_outage(list(self.roster.agents), error)
        else:
            if self._last.pop("cannot tick", None):
                logger.info("ticking again")
            if unstored := {name: error for name, error in self.roster.unstored.items() if name in self.roster.agents}:
                await self._in_outage(list(unstored), next(iter(unstored.values())))
            elif self._is_time("after outage", REFRESH_EVERY) or self._down_since:
                self._after_outage()

    async def _in_outage(self, names: list[str], error: Exception) -> None:
        agents, now = [self.roster.agents[name] for name in names], self._clock.now()
        if isinstance(error, Replaced):
            await outage.report(agents, error, self._clock)
            self.fatal = error
            self.stop.ask()
            return
        self._down_since = self._down_since or now
        lasts = abs(now - self._down_since) >= OUTAGE_AFTER
        if self._is_time(errand := "lasting outage" if lasts else "outage", COMPLAIN_EVERY):
            self._send_off(errand, outage.report(agents, error, self._clock, tell=lasts))

    def _after_outage(self) -> None:
        """It may have been an earlier process's."""
        with contextlib.suppress(StoreError, OSError):
            outage.end(self.roster.runtime, self.roster.agents.values())
            self._down_since = None
            self._last.pop("outage", None)
            self._last.pop("lasting outage", None)

    async def look(self) -> None:
        """Pick up edits, and report the files that stay broken."""
        stamp, is_time = self.roster.files.stamp(), self._is_time("refresh", REFRESH_EVERY)
        # What breaks a file may be mended elsewhere, as by installing a package.
        if stamp != self._stamp or self.roster.is_stale or (is_time and self.roster.broken):
            self._stamp = None
            await self.roster.refresh()
            self.roster.publish()
            await self._buttons.follow()
            self._stamp = stamp
        elif is_time:
            self.roster.enrol()
        if self._is_time("backup", BACKUP_TRIED_EVERY):
            self._send_off("backup", backups.keep_daily(self.roster))
        now = self._clock.now()
        self._broken_since = {name: self._broken_since.get(name, now) for name in self.roster.broken}
        for name, since in self._broken_since.items():
            if since == now:
                self._last.pop(f"broken {name}", None)
            if abs(now - since) >= BROKEN_FOR and self._is_time(f"broken {name}", COMPLAIN_EVERY):
                self._send_off(f"broken {name}", self.roster.report_broken(name))

    async def _keep_ticking(self) -> None:
        while True:
            await self.tick()
            # Slots fall on whole seconds.
            await asyncio.sleep(1.002 - self._clock.now().microsecond / 1e6)

    async def _keep_looking(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                await self.look()
            except Exception as error:
                if self._is_time("files", COMPLAIN_EVERY):
                    logger.error("cannot follow the agent files: %s", describe(error))
                await asyncio.sleep(LOOK_SECONDS)

    def _is_time(self, what: str, every: timedelta) -> bool:
        now = self._clock.now()
        if what in self._last and abs(now - self._last[what]) < every:
            return False
        self._last[what] = now
        return True

    def _send_off(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """It reaches outside and may hang, so nothing waits for it."""

        def ended(task: asyncio.Task[None]) -> None:
            del self._errands[name]
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                logger.error("could not report %s: %s", name, describe(error))

        if name in self._errands:
            work.close()
        else:
            self._errands[name] = asyncio.create_task(work, name=name)
            self._errands[name].add_done_callback(ended)
