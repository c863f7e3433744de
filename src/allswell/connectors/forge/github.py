"""The `github` source, and where GitHub differs from Gitea."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from allswell.connectors.forge.api import MAX_PAGES, Api, Page, Refused, by_identity, stamp
from allswell.connectors.forge.rows import Comment, Pull, Review, parse
from allswell.connectors.forge.source import ForgeSource
from allswell.errors import Unreadable
from allswell.protocols.context import Context
from allswell.protocols.settings import Url
from allswell.text import Json

if TYPE_CHECKING:
    import httpx2

EXPIRY_NOTICE = timedelta(days=14)
MAX_SEARCH_RESULTS = 1000


class GitHubSource(ForgeSource):
    """Issues, pull requests and releases on GitHub."""

    base_url: Url = Field(
        "https://api.github.com", description="The API root; for GitHub Enterprise Server, `https://HOST/api/v3`."
    )

    def _api(self, context: Context) -> Api:
        return _GitHub(self, context)


class _GitHub(Api):
    name = "GitHub"
    page_size: ClassVar[Json] = {"per_page": 100}
    headers: ClassVar[dict[str, str]] = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}
    checks: ClassVar[dict[str, str]] = {"check-runs": "check_runs", "status": "statuses"}

    async def updated(self, repo: str, since: datetime, etag: str) -> Page | None:
        """Each page is asked for by the time at which the last one ended.

        With page numbers, a row that is updated meanwhile would push another out of sight, and deep ones are refused.
        """
        path = f"/repos/{repo}/issues"
        rows: dict[str, Any] = {}
        for _ in range(MAX_PAGES):
            query = {"state": "all", "sort": "updated", "direction": "asc", "since": stamp(since)}
            page = await anext(self.pages(path, "", "" if rows else etag, **query), None)
            if page is None or not (page.more or rows):
                return page
            rows |= by_identity(page.rows)
            if not page.more:
                return Page(list(rows.values()))
            onward = _last_but_one_second(page.rows)
            if onward is None or onward <= since:  # A whole page shares a second, so only page numbers get past it.
                rows |= by_identity(await self.rows(path, **query))
                return Page(list(rows.values()))
            since = onward
        raise self.too_long(path)

    async def search(self, *, review: bool) -> list[tuple[str, Any]]:
        me = self.source.me
        # Some kinds of token may not search issues and pull requests at once.
        asks = [f"is:pr review-requested:{me}"] if review else [f"is:issue assignee:{me}", f"is:pr assignee:{me}"]
        rows = []
        for ask in asks:
            found = await self.rows("/search/issues", "items", q=f"is:open archived:false {ask}", sort="created")
            if len(found) >= MAX_SEARCH_RESULTS:
                fix = "list the repositories in repo instead"
                raise Unreadable(f"GitHub's search stops at {MAX_SEARCH_RESULTS} results; {fix}", "too_large")
            rows += found
        return [(_repository(row), row) for row in rows]

    async def review_comments(self, path: str, pull: Pull, reviews: Sequence[Review]) -> list[Comment]:
        return [parse(Comment, row) for row in await self.rows(f"{path}/comments")] if pull.review_comments else []

    def requests(self, pull: Pull, reviews: Sequence[Review]) -> tuple[list[str], bool]:
        return pull.requested_reviewers, bool(pull.requested_teams)

    async def issue(self, repo: str, number: int, *, pull: bool) -> Any | None:
        try:
            return await self.one(f"/repos/{repo}/issues/{number}")
        except Refused as refusal:
            if refusal.status == 410:
                return None
            raise

    def next_page(self, response: httpx2.Response, count: int) -> str | None:
        return response.links.get("next", {}).get("url")

    def inspect(self, response: httpx2.Response) -> None:
        # Only classic tokens have this header. Its absence says nothing.
        if self.source.token and (header := response.headers.get("x-oauth-scopes")) is not None:
            scopes = header.replace(",", " ").split()
            writing = [scope for scope in scopes if not scope.startswith("read:") and scope != "user:email"]
            self.read_only = not writing
            if writing:
                self.warn(
                    f"the GitHub token can write (scopes: {', '.join(writing)})",
                    "replace it with a fine-grained token that can only read",
                )
        with suppress(KeyError, ValueError):
            written = response.headers["github-authentication-token-expiration"]
            expiry = datetime.strptime(written.replace("UTC", "+0000"), "%Y-%m-%d %H:%M:%S %z")
            if expiry - self.context.clock.now() < EXPIRY_NOTICE:
                self.warn(f"the GitHub token expires on {expiry.astimezone(UTC):%Y-%m-%d}", "renew it before then")


def _last_but_one_second(rows: Sequence[Any]) -> datetime | None:
    """Where a page in ascending order ends, less a second in case `since` leaves its own second out."""
    try:
        times = [datetime.fromisoformat(row["updated_at"]).astimezone(UTC) for row in rows]
    except (KeyError, TypeError, ValueError):
        return None
    return times[-1] - timedelta(seconds=1) if times == sorted(times) else None


def _repository(row: Any) -> str:
    return "/".join(str(row.get("repository_url")).split("/")[-2:]) if isinstance(row, dict) else ""
