"""The pages that only show: the overview, an agent, a run and the spend."""

from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from allswell.store import reports
from allswell.views.budget import budgets
from allswell.views.concerns import Concern
from allswell.views.runs import run_page, run_view
from allswell.views.status import specs_of, status
from allswell.views.trace import find_run, trace
from allswell.web.console.chart import chart
from allswell.web.console.site import Site, page_of, whole_number

AGENTS_A_PAGE = 25
CONCERNS_A_PAGE = 10
RUNS_A_PAGE = 15
TURNS_A_PAGE = 60
STRIP = 20


def overview(site: Site, request: Request) -> Response:
    whole = status(site.runtime, site.home.load_all(), recent=0)
    wanted = request.query_params.get("find", "").strip().lower()
    needy = {concern.agent for concern in whole.concerns if concern.needs_person}
    matching = [each for each in whole.agents if wanted in each.name.lower()]
    page = page_of(request, sorted(matching, key=lambda each: each.name not in needy), AGENTS_A_PAGE)
    with site.runtime.database.read() as tx:
        strips = {each.name: reports.marks(tx, each.name, STRIP) for each in page.rows}
    waiting, concerns = _apart(whole.concerns)
    shown = {"waiting": waiting, "concerns": concerns[:CONCERNS_A_PAGE], "more": len(concerns) - CONCERNS_A_PAGE}
    return site.render(request, "overview", status=whole, page=page, needy=needy, strips=strips, wanted=wanted, **shown)


def agent(site: Site, request: Request) -> Response:
    name, files = request.path_params["agent"], site.home.load_all()
    whole = status(site.runtime, files, name, recent=STRIP)
    if not whole.agents:
        raise HTTPException(404, "No agent has this name, either in the home or in its state.")
    spec, before = specs_of(files).get(name), whole_number(request.query_params.get("before", ""))
    with site.runtime.database.read() as tx:
        runs = run_page(tx, name, limit=RUNS_A_PAGE, before=before or None)
        budget = budgets(tx, [spec], whole.at).agents[0] if spec and spec.model else None
    waiting, concerns = _apart(whole.concerns)
    shown = {"waiting": waiting, "concerns": page_of(request, concerns, CONCERNS_A_PAGE)}
    return site.render(request, "agent", agent=whole.agents[0], runs=runs, before=before, budget=budget, **shown)


def run(site: Site, request: Request) -> Response:
    name, run_id = request.path_params["agent"], request.path_params["id"]
    with site.runtime.database.read() as tx:
        view = run_view(tx, name, run_id)
        if view is None:
            raise HTTPException(404, "This agent has no such run. It may be older than what is kept.")
        tasks = trace(tx, find_run(tx, f"{name}/{run_id}")).tasks
    numbered = [
        (f"{task.number}.{turn.number}" if len(tasks) > 1 else str(turn.number), turn)
        for task in tasks
        for turn in task.turns
    ]
    page = page_of(request, numbered, TURNS_A_PAGE)
    tokens = chart([(turn.input + turn.extra, turn.output) for _, turn in page.rows])
    cost = chart([(turn.usd or 0,) for _, turn in page.rows])
    return site.render(request, "run", view=view, run=view.run, page=page, tokens=tokens, cost=cost)


def spend(site: Site, request: Request) -> Response:
    specs = [spec for spec in specs_of(site.home.load_all()).values() if spec.model]
    page = page_of(request, specs, AGENTS_A_PAGE)
    with site.runtime.database.read() as tx:
        found = budgets(tx, page.rows, site.runtime.clock.now(), suggest=False)
    return site.render(request, "spend", budgets=found, page=page)


def _apart(concerns: Sequence[Concern]) -> tuple[int, list[Concern]]:
    """How many actions wait for approval, which have a page of their own, and all else."""
    others = [concern for concern in concerns if concern.kind != "approval" or not concern.needs_person]
    return len(concerns) - len(others), others
