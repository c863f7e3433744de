"""The command line: a thin face over the same operations as the Python API and the console.

Each module here adds its commands to the app. All are imported on every start, so each imports what it needs
inside its functions.
"""

import contextlib
import gc
import os
import sys
import threading

from allswell.cli import (
    cluster,
    conversing,
    deciding,
    inspecting,
    login,
    pausing,
    rehearsing,
    replaying,
    replying,
    running,
    service,
    serving,
    setting_up,
    tracing,
)
from allswell.cli.base import invoke

__all__ = [
    "cluster",
    "conversing",
    "deciding",
    "inspecting",
    "invoke",
    "login",
    "main",
    "pausing",
    "rehearsing",
    "replaying",
    "replying",
    "running",
    "service",
    "serving",
    "setting_up",
    "tracing",
]

THREADS_GET_SECONDS = 5


def main() -> None:
    # Most commands are over in a moment, a quarter of which the collector would spend on newly imported modules.
    gc.set_threshold(200_000)
    code = invoke(sys.argv[1:])
    gc.freeze()
    _leave_hung_threads_behind(code)
    sys.exit(code)


def _leave_hung_threads_behind(code: int) -> None:
    """Python waits for ever for a thread that the owner's code has started, and no timer would run us again."""

    def leave() -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            print(
                f"Exiting, although a thread of your Python has not ended in {THREADS_GET_SECONDS} seconds.",
                file=sys.stderr,
                flush=True,
            )
        os._exit(code)

    if threading.active_count() > 1:
        timer = threading.Timer(THREADS_GET_SECONDS, leave)
        timer.daemon = True
        timer.start()
