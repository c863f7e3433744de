"""The command line, as a user runs it."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass

from allswell.cli import invoke

# For a real process, where a test needs signals, kill -9 or a fresh interpreter.
ALLSWELL = [sys.executable, "-m", "allswell"]


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_command(*arguments, clock=None):
    """In this process, which is much quicker."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = invoke([str(argument) for argument in arguments], clock)
    return Ended(code, out.getvalue(), err.getvalue())


def write_agent(home, name="morning", instructions="", **keys):
    """JSON is YAML too."""
    front = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
    path = home / f"{name}.md"
    path.write_text(f"---\n{front}---\n{instructions}\n")
    return path
