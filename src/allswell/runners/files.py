"""A home's agent files, loaded off the event loop: loading may import the owner's code, and that may hang."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Container
from pathlib import Path

from allswell.agent.home import Home
from allswell.agent.load import AgentFileError, load_file
from allswell.agent.spec import AgentSpec
from allswell.threads import in_thread

PATIENCE_SECONDS = 20


class Files(Home):
    def __init__(self, home: Home) -> None:
        super().__init__(home.path, home.environ)
        self._loading: dict[Path, asyncio.Task[None]] = {}
        self._stamp: int | None = None

    def files(self) -> list[Path]:
        return [path for path in super().files() if path not in self._loading] if self._is_there() else []

    def _is_there(self) -> bool:
        """A home that was moved or unmounted has lost all its files, which must be told like the loss of one."""
        return os.access(self.path, os.R_OK | os.X_OK)

    def stamp(self) -> int:
        """Changes when a file does, and costs far less than reading them."""
        if not self._is_there():
            return 0
        stamps = set()
        with os.scandir(self.path) as entries:
            for entry in entries:
                if entry.name.lower().endswith((".md", ".py", ".env", ".yaml")):
                    with contextlib.suppress(OSError):
                        found = entry.stat()
                        stamps.add((entry.name, found.st_ino, found.st_size, found.st_ctime_ns))
        return hash(frozenset(stamps))

    async def in_time(self, path: Path) -> AgentSpec | None:
        """`None` too for a file whose Python hangs as it is imported, which `everything` then reports."""
        with contextlib.suppress(TimeoutError, AgentFileError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return None if path in self._loading else await in_thread(lambda: load_file(path, environ=self.environ))
        return None

    async def everything(self) -> list[AgentSpec | AgentFileError]:
        """A file that takes too long counts as broken until it has loaded."""
        is_edited, self._stamp = (stamp := self.stamp()) != self._stamp, stamp
        hanging = {path: task for path, task in self._loading.items() if not task.done() and path.exists()}
        self._loading = {} if is_edited else hanging
        paths = self.files()
        while paths:
            paths = await self._load_in_turn(paths, hanging)
        why = f"is still loading after {PATIENCE_SECONDS} seconds; the Python that it names must not wait when imported"
        return [*await in_thread(self.load_all), *(AgentFileError(f"{path}:1: {why}", path) for path in self._loading)]

    async def _load_in_turn(self, paths: list[Path], hung_before: Container[Path]) -> list[Path]:
        """In one thread, since a change of threads for each is slow. Returns the files behind one that hangs."""
        given_up, at = threading.Event(), (0, time.monotonic())

        def load() -> None:
            nonlocal at
            for number, path in enumerate(paths):
                if not given_up.is_set():
                    at = number, time.monotonic()
                    self._try(path)

        loading = asyncio.create_task(in_thread(load))
        while (await asyncio.wait([loading], timeout=PATIENCE_SECONDS / 20))[1]:
            number, since = at
            # The edit may have mended it. If not, the others have waited for it once already.
            if time.monotonic() - since >= PATIENCE_SECONDS / (10 if paths[number] in hung_before else 1):
                given_up.set()
                self._loading[paths[number]] = loading
                return paths[number + 1 :]
        loading.result()
        return []
