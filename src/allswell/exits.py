"""Keeps the owner's Python from ending the process that all agents share: by an exit, or by a signal to its child."""

import asyncio
import contextlib
import functools
import inspect
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from allswell.errors import AllswellError, describe
from allswell.threads import failure

_STOPS: dict[signal.Signals, Any] = {signal.SIGTERM: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}
_parts_from_children = False


@contextlib.contextmanager
def as_errors() -> Iterator[None]:
    try:
        yield
    except SystemExit as error:
        raise AllswellError(describe(error)) from None


def guard_methods(kind: type[Any], protocol: type[Any]) -> None:
    """For a class from outside, whose methods the runtime calls in too many places to guard each.

    Only those that it defines itself: a copy of an inherited one would change the order in which bases are asked.
    """
    for name, method in tuple(vars(kind).items()) if kind.__module__.partition(".")[0] != "allswell" else ():
        if inspect.isfunction(method) and inspect.isfunction(vars(protocol).get(name)):
            setattr(kind, name, _guarded(method))


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    async def finish(work: Awaitable[Any]) -> Any:
        with as_errors():
            return await work

    def call(*arguments: Any, **keywords: Any) -> Any:
        with as_errors():
            result = method(*arguments, **keywords)
        return finish(result) if inspect.iscoroutine(result) else result

    async def call_and_wait(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    return functools.wraps(method)(call_and_wait if inspect.iscoroutinefunction(method) else call)


@contextlib.contextmanager
def intercepted(*, abrupt_too: bool) -> Iterator[None]:
    """`sys.exit` in a task of its own would end the loop. `abrupt_too` makes `os._exit` in a thread an error."""
    global _parts_from_children
    abrupt, polite, pid, parted = os._exit, sys.exit, os.getpid(), _parts_from_children

    def exit_unless_at_work(status: Any = None) -> Any:
        if os.getpid() == pid and threading.current_thread() is threading.main_thread() and _is_in_a_loop():
            raise failure(SystemExit(status))
        polite(status)

    def exit_unless_in_a_thread(status: int) -> Any:
        if os.getpid() == pid and threading.current_thread() is not threading.main_thread():
            raise SystemExit(status)
        abrupt(status)

    sys.exit, _parts_from_children = exit_unless_at_work, True
    if abrupt_too:
        os._exit = exit_unless_in_a_thread
    try:
        yield
    finally:
        os._exit, sys.exit, _parts_from_children = abrupt, polite, parted


def _is_in_a_loop() -> bool:
    with contextlib.suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


def _hold_stops(how: int) -> None:
    if _parts_from_children:
        signal.pthread_sigmask(how, _STOPS)


def _part_from_the_parent() -> None:
    """A forked child inherits the way to our loop, so the SIGTERM with which a `Pool` ends it would stop us instead."""
    if _parts_from_children:
        signal.set_wakeup_fd(-1)
        for number, handler in _STOPS.items():
            signal.signal(number, handler)
        _hold_stops(signal.SIG_UNBLOCK)


os.register_at_fork(
    before=lambda: _hold_stops(signal.SIG_BLOCK),
    after_in_parent=lambda: _hold_stops(signal.SIG_UNBLOCK),
    after_in_child=_part_from_the_parent,
)
