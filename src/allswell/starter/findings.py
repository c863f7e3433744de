"""Errors as lines of `allswell doctor`."""

from typing import Literal

from allswell.protocols.context import Finding


def failure(message: str, usual_fix: str, level: Literal["warn", "fail"] = "fail") -> Finding:
    """Our errors end in their fix, after a semicolon, where they know one."""
    problem, _, fix = message.partition("; ")
    return Finding(level, problem, fix or usual_fix)
