"""`GET /metrics`, in Prometheus's text format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from allswell.alerts import notices
from allswell.errors import StoreError
from allswell.loop import budget
from allswell.runtime.scope import Runtime
from allswell.store import runs, totals
from allswell.store.rows import FactRow
from allswell.store.transaction import Transaction
from allswell.web.console import Access
from allswell.web.hooks import Agents


class Metrics:
    def __init__(
        self,
        runtime: Runtime,
        agents: Agents,
        access: Access,
        problem: Callable[[], str | None],
        ended: Counter[tuple[str, str]],
    ) -> None:
        """`ended` counts this process's runs, by agent and outcome."""
        self._runtime, self._agents, self._access, self._problem = runtime, agents, access, problem
        self._runs = ended

    def answer(self, request: Request) -> Response:
        if not self._access.allows(request):
            return PlainTextResponse("send ALLSWELL_TOKEN as a bearer token\n", 401, {"www-authenticate": "Bearer"})
        return Response(generate_latest(self), 200, {"cache-control": "no-store"}, CONTENT_TYPE_PLAIN_0_0_4)

    def collect(self) -> list[Metric]:
        try:
            with self._runtime.database.read() as tx:
                stored = [*self._of_state(tx), *self._of_spend(tx)]
        except StoreError:
            stored = []  # An absent series is no claim, where a zero would be one.
        return [*self._of_process(database_is_up=bool(stored)), *stored]

    def _of_process(self, database_is_up: bool) -> Iterator[Metric]:
        healthy = database_is_up and self._problem() is None
        yield _family("healthy", "Whether this process ticks and reaches its database.", "", [(healthy,)])
        files = {**dict.fromkeys(self._agents.agents, False), **dict.fromkeys(self._agents.broken, True)}
        yield _family("agent_broken", "Whether the agent's file is broken.", "agent", files.items())
        ended = [(*labels, count) for labels, count in self._runs.items()]
        yield _family("runs_total", "Runs that this process has ended.", "agent outcome", ended)

    def _of_state(self, tx: Transaction) -> Iterator[Metric]:
        tick = tx.get(FactRow, "tick")
        at = [(datetime.fromisoformat(tick.value["at"]).timestamp(),)] if tick else []
        yield _family("last_tick_timestamp_seconds", "When any runner last finished a tick.", "", at)
        paused = [(state.name, state.paused) for state in runs.all_agents(tx)]
        yield _family("agent_paused", "Whether the agent is paused.", "agent", paused)
        yield _family("items", "Items that are pending, held or parked.", "agent state", totals.unsettled_items(tx))
        yield _family("outbox", "Effects that have not ended.", "agent state", totals.open_effects(tx))
        yield _family("incidents", "Open incidents.", "agent kind", totals.open_incidents(tx))
        unsent = Counter(row.agent for row in notices.unsent(tx, None))
        yield _family("unsent_notices", "Notices that may not have reached the owner.", "agent", unsent.items())

    def _of_spend(self, tx: Transaction) -> Iterator[Metric]:
        now = self._runtime.clock.now()
        used = [
            (agent, window, unit, amount)
            for window, span in budget.WINDOWS.items()
            for agent, tokens, usd in totals.spent_since(tx, now - span)
            for unit, amount in (("tokens", tokens), ("usd", usd))
            if amount is not None
        ]
        yield _family("budget_used", "Spent or reserved in the rolling window.", "agent window unit", used)
        caps = dict.fromkeys(cap for agent in self._agents.agents.values() for cap in budget.caps(agent))
        limits = [(cap.agent or "", cap.window, cap.unit, cap.limit) for cap in caps if cap.unit != "effects"]
        yield _family("budget_limit", "The budget; with no agent, the whole home's.", "agent window unit", limits)


def _family(name: str, help: str, labels: str, samples: Iterable[tuple[*tuple[str, ...], float]]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"allswell_{name}", help, labels=labels.split())
    for sample in samples:
        family.add_metric(sample[:-1], sample[-1])
    return family
