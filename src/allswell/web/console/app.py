"""The console as an ASGI app."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.types import ASGIApp

from allswell.agent.home import Home
from allswell.runs.runtime import Runtime
from allswell.web.console.access import Access


@dataclass(frozen=True)
class Console:
    runtime: Runtime
    home: Home
    access: Access
    hosts: Sequence[str]
    """The names under which it may be reached. A port is ignored."""
    wake: Callable[[str], None]
    """Called on the event loop with an agent's name, once a decision about it is stored."""

    def app(self) -> ASGIApp:
        return Starlette()
