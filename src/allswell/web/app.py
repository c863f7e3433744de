"""Every route of `allswell serve`."""

from collections import Counter
from collections.abc import Callable, Sequence

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from allswell.agent.home import Home
from allswell.runtime.scope import Event, Runtime
from allswell.web.console import Access, Console
from allswell.web.health import Health
from allswell.web.hooks import Agents, Hooks


def build(
    runtime: Runtime,
    home: Home,
    agents: Agents,
    access: Access,
    hosts: Sequence[str],
    wake: Callable[[str], None],
    problem: Callable[[], str | None],
) -> Starlette:
    """`wake` is told the agent for which an event or a decision was stored. `problem` says why health is bad."""
    ended = Counter[tuple[str, str]]()

    def count(event: Event) -> None:
        if event.kind == "run" and event.task is None:
            ended[event.agent, event.data["outcome"]] += 1

    async def metrics(request: Request) -> Response:
        from allswell.web.metrics import Metrics  # Its library takes 2 MB, and most runners are never asked.

        return Metrics(runtime, agents, access, problem, ended).answer(request)

    runtime.listeners.append(count)
    return Starlette(
        routes=[
            Route("/hooks/{agent}/{source}", Hooks(runtime, agents, wake).receive, methods=["POST"]),
            Route("/healthz", Health(problem).answer),
            Route("/metrics", metrics),
            Mount("/", Console(runtime, home, access, hosts, wake).app()),
        ]
    )
