"""Keeps the owner's Python from ending the process that all agents share: by an exit, or by a signal to its child."""

import asyncio
import contextlib
import functools
import inspect
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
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
    """For a class from outside, whose methods the runtime calls in too many places to guard each."""
    for name, declared in vars(protocol).items():
        method = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(declared) and inspect.isfunction(method) and not _is_ours(method.__module__):
            setattr(kind, name, _guarded(method))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "allswell"


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    async def awaited(*arguments: Any, **keywords: Any) -> Any:
        with as_errors():
            return await method(*arguments, **keywords)

    return awaited if inspect.iscoroutinefunction(method) else as_errors()(method)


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
