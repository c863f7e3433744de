"""Calls the owner's Python so that what it does wrong stays its own failure.

The commands turn this on. A program that uses the library keeps its functions on its own event loop.
"""

import asyncio
import contextlib
import functools
import inspect
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from allswell.errors import NotSent, describe
from allswell.exits import intercepted
from allswell.threads import failure, in_thread, started

# After this many calls in a row that never returned, a function is tried ever more rarely.
HANGS_IN_A_ROW, FIRST_REST, LONGEST_REST = 3, 60.0, 3600.0
MOST_TASKS_LEFT = 1000
BLOCKED_AFTER = 2.0


class Key(NamedTuple):
    """Calls with the same key count as one function's."""

    module: str
    what: Hashable


@dataclass
class _Record:
    """What one function has left running."""

    hung: list[list[Future[Any]]] = field(default_factory=list)
    """The threads of each call that was given up, since the last that came back."""
    given_up_at: float = 0
    tasks: list[asyncio.Future[Any]] = field(default_factory=list)

    def refuse_more(self) -> None:
        self.hung = [threads for threads in self.hung if not all(each.done() for each in threads)]
        self.tasks = [task for task in self.tasks if not task.done()]
        beyond = len(self.hung) - HANGS_IN_A_ROW
        if beyond >= 0 and time.monotonic() - self.given_up_at < min(FIRST_REST * 2 ** min(beyond, 16), LONGEST_REST):
            raise NotSent("not called, since its last calls never returned; give what it waits for a timeout")
        if len(self.tasks) > MOST_TASKS_LEFT:
            raise NotSent(f"not called, since it has left over {MOST_TASKS_LEFT} tasks running; have it await them")


@dataclass
class _Call:
    threads: list[Future[Any]] = field(default_factory=list)
    tasks: set[asyncio.Future[Any]] = field(default_factory=set)

    def start(self, function: Callable[[], Any]) -> Future[Any]:
        future = started(function)
        self.threads = [each for each in self.threads if not each.done()] + [future]
        return future


_call: ContextVar[_Call] = ContextVar("call")
_records: dict[Key, _Record] = {}
_loops: dict[str, "_Loop"] = {}
_shares_with: dict[str, str] = {}
_hung_threads: set[Future[Any]] = set()
_is_on = False


@contextlib.contextmanager
def containing(*, exits: bool) -> Iterator[None]:
    """With `exits`, for a process that runs several agents, `os._exit` outside the main thread is only an error."""
    global _is_on
    was_on, _is_on = _is_on, True
    # Logging reports its own failure on standard error, and raises into the run if that has been closed.
    log_raises, logging.raiseExceptions = logging.raiseExceptions, False
    hook, threading.excepthook = threading.excepthook, _log_without_secrets
    try:
        with intercepted(abrupt_too=exits):
            yield
    finally:
        _is_on, logging.raiseExceptions, threading.excepthook = was_on, log_raises, hook


def _log_without_secrets(ended: threading.ExceptHookArgs) -> None:
    if isinstance(ended.exc_value, Exception):
        logging.getLogger("allswell").error("a thread of your Python ended with %s", describe(ended.exc_value))


def hung_threads() -> int:
    """Only a restart frees them."""
    return len(_hung_threads)


async def invoke(function: Callable[[], Any], key: Key) -> Any:
    """Call it, sync or async. A caller sets its own timeout."""
    is_async = inspect.iscoroutinefunction(function)
    if not _is_on:
        result = function() if is_async else await in_thread(function)
        try:
            return await result if inspect.isawaitable(result) else result
        except SystemExit as error:  # It would end the event loop.
            raise failure(error) from None

    if key in _records:
        _records[key].refuse_more()
    call = _Call()
    token = _call.set(call)
    try:
        result = function() if is_async else await asyncio.wrap_future(call.start(lambda: _guarded(function)))
        return await _loop_of(key.module).run(result, call) if inspect.isawaitable(result) else result
    finally:
        _call.reset(token)
        _note(key, call)


async def set_aside(function: Callable[[], Any], key: Key) -> Any:
    """For our own code where it may run into the owner's. The library calls it in place."""
    return await invoke(function, key) if _is_on else function()


def key_of(function: Callable[..., Any], *more: Hashable) -> Key:
    """It changes when the function's file is loaded afresh, so that a mended one is tried at once."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    origin: Any = getattr(function, "__func__", function) if inspect.isroutine(function) else type(function)
    return Key(getattr(origin, "__module__", None) or "", (origin, *more))


def share_loop(module: str, imported: str) -> None:
    """A client or a lock that a module keeps belongs to one event loop, so all who may reach it need that loop."""
    first, second = sorted((_group(module), _group(imported)), key=lambda group: group not in _loops)
    if first != second:
        _shares_with[second] = first


def _group(module: str) -> str:
    """An installed package is one group. The owner's folder is a private package, whose parts are not."""
    group = ".".join(module.split(".")[: 2 if module.startswith("_") else 1])
    while group in _shares_with:
        group = _shares_with[group]
    return group


def _loop_of(module: str) -> "_Loop":
    if (group := _group(module)) not in _loops:
        _loops[group] = _Loop()
        started(_loops[group].turn)
    return _loops[group]


def _note(key: Key, call: _Call) -> None:
    record, current = _records.pop(key, _Record()), asyncio.current_task()
    running = [each for each in call.threads if not each.done()]
    for each in running:
        _hung_threads.add(each)
        each.add_done_callback(_hung_threads.discard)
    if running:
        record.hung.append(running)
        record.given_up_at = time.monotonic()
    elif not (current and current.cancelling()):
        record.hung = []
    record.tasks += call.tasks.copy()
    if record.hung or record.tasks:
        _records[key] = record


def _guarded(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except BaseException as error:
        raise failure(error) from None


async def _awaited(work: Awaitable[Any]) -> Any:
    try:
        return await work
    except BaseException as error:
        raise failure(error) from None


def _pass_on(result: Future[Any], task: asyncio.Task[Any]) -> None:
    if error := failure(asyncio.CancelledError()) if task.cancelled() else task.exception():
        result.set_exception(error)
    else:
        result.set_result(task.result())


class _Threads(ThreadPoolExecutor):
    """For `asyncio.to_thread`. Python's own pool fills up with calls that hang, and waits for them at exit."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return _call.get(_Call()).start(functools.partial(function, *arguments, **keywords))


def _new_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **keywords: Any) -> asyncio.Task[Any]:
    task, tasks = asyncio.Task(coroutine, loop=loop, **keywords), _call.get(_Call()).tasks
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


class _Loop:
    """An event loop in a thread of its own."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(_Threads())
        self._loop.set_task_factory(_new_task)
        self._last, self._last_at = Future[None](), 0.0
        self._last.set_result(None)

    def turn(self, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            # A task that exits also stops its loop. Whoever awaits that task gets the error.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()
        self._loop.close()

    async def run(self, work: Awaitable[Any], call: _Call) -> Any:
        result: Future[Any] = Future()
        result.set_running_or_notify_cancel()
        claim, tasks = threading.Lock(), list[asyncio.Task[Any]]()

        def begin(reached: Future[None]) -> None:
            if claim.acquire(blocking=False):
                tasks.append(asyncio.create_task(_awaited(work)))
                tasks[0].add_done_callback(functools.partial(_pass_on, result))
                call.threads.append(result)
            # Behind the task's first step, so that a call which blocks at once holds up no other that was let in.
            asyncio.get_running_loop().call_soon(reached.set_result, None)

        try:
            if not await self._takes(begin) and not claim.locked():
                spare = _Loop()
                spare._loop.call_soon(begin, Future())
                result.add_done_callback(lambda _: spare._loop.call_soon_threadsafe(spare._loop.stop))
                started(functools.partial(spare.turn, result.done))
            return await asyncio.wrap_future(result)
        finally:
            if claim.acquire(blocking=False):
                result.set_result(None)
            elif tasks and not result.done():
                with contextlib.suppress(RuntimeError):  # A spare loop may have closed just now.
                    tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)

    async def _takes(self, begin: Callable[[Future[None]], None]) -> bool:
        """False if another call blocks the loop. Calls are let in one at a time."""
        while not self._last.done():
            if (left := self._last_at + BLOCKED_AFTER - time.monotonic()) <= 0:
                return False
            await asyncio.wait([asyncio.wrap_future(self._last)], timeout=left)
        self._last, self._last_at = (reached := Future[None]()), time.monotonic()
        self._loop.call_soon_threadsafe(begin, reached)
        await asyncio.wait([asyncio.wrap_future(reached)], timeout=BLOCKED_AFTER)
        return reached.done()


os.register_at_fork(after_in_child=_loops.clear)
