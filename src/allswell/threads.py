"""Blocking code that may hang."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")

_MOST_IDLE = 8
_idle: list[SimpleQueue[Callable[[], None]]] = []
os.register_at_fork(after_in_child=_idle.clear)


async def in_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a call that outlives its timeout cannot keep the process from exiting."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function())
        except (SystemExit, StopIteration) as error:
            # Neither can cross into a coroutine: one would end the process, the other hang the await.
            result.set_exception(RuntimeError(f"raised {error!r}"))
        except BaseException as error:
            result.set_exception(error)

    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve, args=(jobs,), daemon=True).start()
    context = contextvars.copy_context()
    jobs.put(lambda: context.run(work))
    return await asyncio.wrap_future(result)


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    """Starting a thread costs more than most tools do, so a few stay. One that hangs never comes back here."""
    while True:
        jobs.get()()
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(jobs)
