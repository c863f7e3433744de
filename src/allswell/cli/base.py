"""What all commands share: the app, the usual options, the way to the state, and how errors end."""

from __future__ import annotations

import copy
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer.core import TyperCommand, TyperGroup

from allswell.errors import AllswellError, UsageError
from allswell.redaction import redact
from allswell.text import plain

if TYPE_CHECKING:
    from allswell.agent.home import Home
    from allswell.clock import Clock
    from allswell.runtime.scope import Runtime

# The commands as `--help` and the reference list them.
TOPICS = {
    "Setting up": ("init", "login", "doctor", "rehearse", "replay", "schema"),
    "Running": ("run", "tick", "serve", "service", "worker", "pause", "resume", "retire"),
    "Looking": ("status", "runs", "conversations", "why", "trace", "budget", "schedule", "events"),
    "Answering an edition": ("reply", "notes"),
    "Deciding": ("approvals", "approve", "reject", "resolve", "trust", "retry", "dismiss"),
    "Looking after the state": ("backup", "restore", "move"),
}


class _ByTopic(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        for topic, names in TOPICS.items():
            for name in names:
                command = self.commands[name] = self.commands.pop(name)
                cast(TyperCommand, command).rich_help_panel = topic
        super().format_help(ctx, formatter)


app = typer.Typer(
    cls=_ByTopic,
    name="allswell",
    help="Runs LLM agents that nobody is watching. Silence is never mistaken for success.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

HomeOption = Annotated[
    Path | None, typer.Option("--home", metavar="DIR", help="The home. By default $ALLSWELL_HOME, or this folder.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]

_clock: ContextVar[Clock | None] = ContextVar("clock", default=None)


def invoke(arguments: Sequence[str], clock: Clock | None = None) -> int:
    """Run one command, and return its exit code: 1 if something needs attention, 2 for bad usage or a bad file."""
    token = _clock.set(clock)
    try:
        _app_for(arguments)(list(arguments), prog_name="allswell")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except AllswellError as error:
        print(plain(redact(str(error))), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    finally:
        _clock.reset(token)
    return 0


def _app_for(arguments: Sequence[str]) -> typer.Typer:
    """With only the command that is named: Typer inspects all that it has, which takes longer than most commands."""
    named, narrowed = tuple(arguments[:1]), copy.copy(app)
    found = [each for each in app.registered_commands if each.callback and (each.callback.__name__,) == named]
    narrowed.registered_commands = found or app.registered_commands
    return narrowed


@contextmanager
def runtime_for(home: Home, role: str = "run", *, create: bool = True) -> Iterator[Runtime]:
    """Without `create`, a home that has no state yet raises `NoState`, and none is made."""
    from allswell import otel
    from allswell.containing import containing
    from allswell.runtime.scope import Runtime
    from allswell.store.database import Database
    from allswell.threads import failure

    database = Database(home.database_url(), create=create)
    with (
        Runtime(database, clock=_clock.get(), role=role) as runtime,
        otel.from_environment(runtime),
        containing(exits=role != "run"),
    ):
        try:
            yield runtime
        except SystemExit as error:  # Its code may be 0, at which no service manager starts us again.
            raise AllswellError(f"stopped, since your Python {failure(error)}") from None


def own_clock() -> Clock:
    """This machine's, for use where there is no runtime."""
    from allswell.clock import Clock

    return _clock.get() or Clock()


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=lambda moment: moment.isoformat()))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"allswell {version('allswell')}")
        raise typer.Exit


@app.callback()
def _commands(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
