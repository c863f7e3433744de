"""Blocking code that may hang."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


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

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(result)
