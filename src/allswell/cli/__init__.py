"""The command line: a thin face over the same operations as the Python API and the console.

Each module here adds its commands to the app. All are imported on every start, so each imports what it needs
inside its functions.
"""

import sys

from allswell.cli import cluster, deciding, inspecting, rehearsing, running, serving, setting_up, tracing
from allswell.cli.base import invoke

__all__ = [
    "cluster",
    "deciding",
    "inspecting",
    "invoke",
    "main",
    "rehearsing",
    "running",
    "serving",
    "setting_up",
    "tracing",
]


def main() -> None:
    sys.exit(invoke(sys.argv[1:]))
