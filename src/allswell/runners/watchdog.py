"""Ends a process that stays up without ticking, for its service manager to start it again."""

import asyncio
import contextlib
import faulthandler
import logging
import os
import posix
import threading
from collections.abc import Awaitable, Iterator
from typing import TypeVar

from allswell import containing
from allswell.alerts import outage
from allswell.errors import AllswellError
from allswell.runners.roster import Roster

STUCK_AFTER_SECONDS, MOST_HUNG_THREADS, MOST_THREADS = 90, 500, 5000
_LOOK_EVERY, _TIME_TO_TELL, _FILES_TO_TELL, _STDERR = 5, 90, 16, 2

T = TypeVar("T")

logger = logging.getLogger("allswell")


class Watchdog:
    def __init__(self, roster: Roster) -> None:
        self._roster, self._ended = roster, threading.Event()
        self._unfed = 0.0

    def feed(self) -> None:
        self._unfed = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._ended.set()
            thread.join()

    async def over(self, work: Awaitable[T]) -> T:
        """For a single tick. A timer starts no other while one runs, so one that is blocked must end too."""

        async def keep_feeding() -> None:
            while True:
                await asyncio.sleep(1)
                self.feed()

        feeding = asyncio.create_task(keep_feeding())
        try:
            with self.watching():
                return await work
        finally:
            feeding.cancel()

    def _watch(self) -> None:
        """It counts its own looks, so the hours that a laptop slept are not among them."""
        spare, without_files = contextlib.ExitStack(), 0.0
        try:
            for _ in range(_FILES_TO_TELL):
                spare.callback(os.close, os.open(os.devnull, os.O_RDONLY))
            while True:
                with contextlib.suppress(MemoryError, RuntimeError):
                    # Code that never lets go of the interpreter stops this thread too. That timer runs outside it.
                    faulthandler.dump_traceback_later(STUCK_AFTER_SECONDS + _TIME_TO_TELL, exit=True, file=_STDERR)
                    if self._ended.wait(_LOOK_EVERY):
                        return
                    self._unfed += _LOOK_EVERY
                    if self._unfed > STUCK_AFTER_SECONDS:
                        self._give_up(f"no tick for {STUCK_AFTER_SECONDS} seconds: it is blocked or out of memory")
                    if containing.hung_threads() > MOST_HUNG_THREADS:
                        self._give_up(f"over {MOST_HUNG_THREADS} calls of your Python have never returned")
                    if threading.active_count() > MOST_THREADS:
                        self._give_up(f"it has over {MOST_THREADS:,} threads; your Python may be leaving some running")
                    without_files = 0 if _can_open_a_file() else without_files + _LOOK_EVERY
                    if without_files >= 3 * _LOOK_EVERY:
                        spare.close()
                        self._give_up("it may open no more files; your Python may be leaving some open")
        finally:
            spare.close()
            faulthandler.cancel_dump_traceback_later()

    def _give_up(self, why: str) -> None:
        try:
            logger.error("exiting: %s", why)
            agents, clock = list(self._roster.agents.values()), self._roster.runtime.clock
            asyncio.run(outage.report_exit(agents, AllswellError(why), clock))
        finally:
            posix._exit(1)  # In a thread, `os._exit` is kept from ending this process.


def _can_open_a_file() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError:
        return False
    return True
