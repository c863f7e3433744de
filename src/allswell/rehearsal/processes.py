"""Processes that can be killed on either side of any commit or outside call, and the disk that outlives them."""

import contextlib
import os
import random
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self
from unittest import mock

import httpx2

from allswell import network
from allswell.errors import StoreError
from allswell.rehearsal.checker.record import Logged, Pinged
from allswell.rehearsal.world import World, current
from allswell.runtime.scope import Event, Runtime
from allswell.store.database import Database
from allswell.store.transaction import Transaction


class Killed(BaseException):
    """Unwinds a dead process. Whatever it tries on the way out raises this again, so no `finally` has any effect."""


class Disk:
    """A database for one simulation after another. Its compiled statements are kept, which is most of the speed."""

    def __init__(self, url: str | None = None) -> None:
        """Without `url` it is a temporary SQLite file, emptied for each simulation."""
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # There, fsync costs nothing.
        self._folder = None if url else tempfile.TemporaryDirectory(prefix="allswell-simulation-", dir=memory)
        self.database = Database(url or f"sqlite:///{self._folder and self._folder.name}/state.db")
        self.database.close()
        self._empty = self.path.read_bytes() if self._folder else b""

    @property
    def path(self) -> Path:
        assert self.database.path
        return self.database.path

    def prepare(self) -> None:
        if self._folder:
            self.database.close()
            for leftover in self.path.parent.glob("state.db-[ws]*"):
                leftover.unlink()
            self.path.write_bytes(self._empty)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.database.close()
        if self._folder:
            self._folder.cleanup()


class Process(Runtime):
    """`is_fatal` is asked at each fault point."""

    def __init__(self, world: World, disk: Disk, is_fatal: Callable[[str], bool]) -> None:
        self.world, self._is_fatal = world, is_fatal
        self.dead = self.is_at_the_gate = False
        self.errand = self.attempt = 0
        self.run = ""
        database = _Watched(disk.database, self)
        super().__init__(database, clock=world, randomness=random.Random(world.dice.random()))
        self.listeners.append(self._follow)

    def point(self, name: str) -> None:
        self.dead = self.dead or self._is_fatal(name)
        if self.dead:
            raise Killed

    def bury(self) -> None:
        """Release its proof of life, as the system would. It can write nothing, so its rows and locks stay."""
        self.dead = True
        token = current.set(None)
        self.close()
        current.reset(token)

    def _follow(self, event: Event) -> None:
        """To know which run a bill or a read belongs to, and how one ended that is never handed back."""
        if event.kind == "run" and event.data["outcome"] != "idle":
            self.world.see(Logged(event.data["outcome"], event.data["detail"], run=event.run_id or ""))
        if event.kind in ("run_started", "reading", "start", "resume"):
            self.is_at_the_gate = event.kind == "reading"
        if event.kind == "run_started":
            self.run, self.attempt = event.run_id or "", self.attempt + 1


@contextlib.asynccontextmanager
async def outside(name: str) -> AsyncIterator[Process]:
    """A call that leaves the process, with a fault point before it has any effect and one before its answer is in."""
    process: Process = current.get()
    await process.world.lag()
    process.point(f"before {name}")
    try:
        yield process
    except Exception:
        process.point(f"after {name}")
        raise
    process.point(f"after {name}")
    await process.world.lag()


def ping_receiver() -> AbstractContextManager[object]:
    """The ping is the one call that goes through no protocol, so the HTTP factory itself is replaced meanwhile."""

    async def answer(request: httpx2.Request) -> httpx2.Response:
        async with outside("ping") as process:
            if process.world.fault("ping"):
                return httpx2.Response(503)
            signal = request.url.path.rpartition("/")[2]
            process.world.see(Pinged(signal if signal in ("start", "fail") else "success"))
            return httpx2.Response(200)

    def client(allowlist: network.Allowlist) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=httpx2.MockTransport(answer), trust_env=False)

    return mock.patch.object(network, "http_client", client)


class _Watched(Database):
    def __init__(self, shared: Database, process: Process) -> None:
        vars(self).update(vars(shared))
        self._shared, self._process = shared, process

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        if self._process.dead:
            raise Killed
        with self._shared.read() as tx:
            yield tx

    @contextlib.contextmanager
    def write(self, *, synced: bool = True) -> Iterator[Transaction]:
        process = self._process
        # A lease is renewed by a thread, in real time, and so is no part of the story.
        in_story = current.get() is process
        if process.dead:
            raise Killed if in_story else StoreError("the process is dead")
        with self._shared.write(synced=synced) as tx:
            yield tx
            if failure := in_story and self._fails_to_commit():
                # Raising here would close the connection, and opening the next takes longer than a run.
                tx.connection.exec_driver_sql("ROLLBACK")
                tx.after_commit.clear()
        if failure:
            raise failure
        if in_story:
            process.point("after commit")

    def _fails_to_commit(self) -> BaseException | None:
        try:
            self._process.point("before commit")
        except Killed as killed:
            return killed
        is_full = self._process.world.fault("disk")
        return StoreError(f"cannot use {self.name}: database or disk is full") if is_full else None

    def close(self) -> None:
        """The connections are the disk's."""
