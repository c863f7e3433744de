"""`GET /healthz`. It needs no token, so that a load balancer can ask."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response


class Health:
    def __init__(self, problem: Callable[[], str | None]) -> None:
        self._problem = problem

    async def answer(self, request: Request) -> Response:
        problem = self._problem()
        body = {"ok": problem is None, "problem": problem}
        return JSONResponse(body, 503 if problem else 200, {"cache-control": "no-store"})
