"""What all runs in a process share, and what one holder of a lock works with."""

import logging
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Self

from allswell.agent import permissions
from allswell.agent.spec import AgentSpec
from allswell.clock import Clock
from allswell.errors import describe
from allswell.protocols.context import Context
from allswell.store.database import Database
from allswell.store.processes.locks import Lock, Process
from allswell.store.rows import EventRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import Json
from allswell.wording import Words

if TYPE_CHECKING:
    from allswell.runtime.record import Run
    from allswell.runtime.watching import Watcher

logger = logging.getLogger("allswell")
logger.addHandler(logging.NullHandler())

# No vowels, so no words, and nothing that reads as another character.
_ID_ALPHABET = "23456789bcdfghjkmnpqrstvwxz"


@dataclass(frozen=True)
class Event:
    """Something that just happened: a step of a task's journal, or a stage of a run such as `run_started` or `run`.

    A step's `data` leaves out default values, and has `within` if it is a sub-agent's.

    | `kind` | `data` |
    |---|---|
    | `start` | `system`, `prompt`, `tools` |
    | `request` | `model`, `size`, `reserved_tokens`, `reserved_usd` |
    | `reply` | `text`, `calls`, `usage`, `usd`, `unfinished`, `raw` |
    | `error` | `detail`, `charged`, `then` (`retry`, `fallback`, `shorten`, `stop`), `wait` |
    | `result` | `position`, `tool`, `status` (`ok`, `invalid`, `refused`, `failed`), `text`, `seconds` |
    | `correction` | `text` |
    | `shortening` | `turns`, `summary` |
    | `stop` | `outcome`, `detail`, `text` |
    | `resume` | nothing |
    """

    kind: str
    at: datetime
    agent: str
    run_id: str | None
    data: Json
    task: int | None = None
    """Set for journal steps."""
    run: "Run | None" = None
    """Set for `end`, the last event of a stream."""


class Interrupted(BaseException):
    """The process is shutting down and the run is at a safe step. It goes on in the next process."""


class Runtime:
    def __init__(
        self,
        database: Database,
        *,
        clock: Clock | None = None,
        randomness: random.Random | None = None,
        role: str = "run",
    ) -> None:
        self.database = database
        self.clock = clock or database.clock()
        self.process = Process(database, role)
        self.listeners: list[Callable[[Event], None]] = []
        self.watchers: dict[tuple[str, str | None], Watcher] = {}
        """Of the runs that are being streamed, by agent and id."""
        self.stopping = False
        """Set it to have every run stop at its next safe step."""
        self.tries_a_suspect = False
        """A run that has crashed twice is at work."""
        self.time_kept_at: datetime | None = None
        self._randomness = randomness or random.SystemRandom()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.process.close()
        self.database.close()

    def new_id(self) -> str:
        return "".join(self._randomness.choices(_ID_ALPHABET, k=10))

    def at_safe_step(self) -> None:
        if self.stopping:
            raise Interrupted

    def emit(self, event: Event) -> None:
        if self.watchers and (watcher := self.watchers.get((event.agent, event.run_id))):
            watcher.see(event)
        for listener in self.listeners:
            try:
                listener(event)
            except Exception as error:
                # Watching a run must not be able to break it.
                logger.error("an event listener raised %s", describe(error))

    def log(self, tx: Transaction, agent: str, run_id: str | None, kind: str, /, **data: object) -> None:
        """An entry in the event log, which exists only if the transaction commits."""
        event = Event(kind, self.clock.now(), agent, run_id, data)
        tx.add(EventRow(at=event.at, agent=agent, run=run_id, kind=kind, data=data))
        tx.after_commit += [lambda: logger.info(kind, extra={"event": event}), lambda: self.emit(event)]

    @asynccontextmanager
    async def scope(self, agent: AgentSpec, lock_name: str) -> AsyncIterator["Scope | None"]:
        """Gives `None` if someone else has the lock."""
        with self.process.lock(lock_name, self.clock.now()) as lock:
            if lock is None:
                yield None
                return
            async with self.context(agent) as context:
                yield Scope(self, agent, lock, context)

    def context(self, agent: AgentSpec) -> Context:
        return Context(agent.name, agent.home, self.clock, lambda: permissions.allowlist(agent), agent.zone)


@dataclass(frozen=True)
class Scope:
    """An agent, under one of its locks."""

    runtime: Runtime
    agent: AgentSpec
    lock: Lock
    context: Context
    delivered: list[str] = field(default_factory=list)
    """The text of each edition and answer that was confirmed under this lock."""

    @property
    def database(self) -> Database:
        return self.runtime.database

    @property
    def words(self) -> Words:
        return Words(self.agent.language, self.agent.zone)

    @property
    def title(self) -> str:
        return self.agent.title or self.agent.name

    def now(self) -> datetime:
        return self.runtime.clock.now()

    def at_safe_step(self, run: RunRow) -> None:
        self.runtime.at_safe_step()
        if watcher := self.runtime.watchers.get((run.agent, run.id)):
            watcher.at_safe_step()

    def progress(self, run: RunRow, kind: str, /, **data: object) -> None:
        """For whoever watches right now. It is not stored."""
        self.runtime.emit(Event(kind, self.now(), self.agent.name, run.id, data))


def agent_lock(agent: str) -> str:
    return f"agent {agent}"


def notices_lock(agent: str) -> str:
    return f"notices of {agent}"


def replies_lock(agent: str) -> str:
    return f"replies to {agent}"


def run_lock(agent: str, run_id: str) -> str:
    return f"run {run_id} of {agent}"


def lock_of(run: RunRow) -> str:
    """A run that moves cursors or fills a slot locks its agent. A prompted or dry run locks only itself."""
    if run.trigger == "reply":
        return replies_lock(run.agent)
    return run_lock(run.agent, run.id) if run.trigger == "prompt" or run.dry_run else agent_lock(run.agent)
