"""A stand-in for the part of GitHub's REST API that the `github` source reads."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from typing import Any
from urllib.parse import urlencode

from allswell.clock import Clock
from allswell.testing.server import HttpReply, HttpRequest, HttpServer
from allswell.text import Json, fingerprint

_HOURLY_LIMIT = 5000
_DEEPEST_PAGE = 10


@dataclass
class _Thread:
    issue: Json
    pull: Json | None = None
    comments: list[Json] = field(default_factory=list)
    line_comments: list[Json] = field(default_factory=list)
    reviews: list[Json] = field(default_factory=list)
    deleted: bool = False


@dataclass
class _Repository:
    id: int
    name: str
    threads: dict[int, _Thread] = field(default_factory=dict)
    releases: list[Json] = field(default_factory=list)
    checks: dict[tuple[str, str], dict[str, Json]] = field(default_factory=dict)


class GitHubServer(HttpServer):
    """Seed it with `issue`, `pull` and the like, which stamp the clock's time, and point `base_url` at it.

    Besides the faults of every server, `fail` knows `bad_credentials`, `no_permission`, `rate_limit` (for an hour),
    `secondary_rate_limit` (for 30 seconds), `moved_away` (a redirect to another origin) and `search_timeout`.
    """

    def __init__(self, clock: Clock | None = None) -> None:
        super().__init__()
        self.token: str | None = None
        """When set, another token gets 401, and without one every repository is private."""
        self.scopes: str | None = None
        """Those of a classic token, such as `repo, workflow`."""
        self.expires: datetime | None = None
        self.teams: dict[str, Sequence[str]] = {}
        """The members of each team. A reviewer of such a name is that team."""
        self.page_size = 100
        """The most that a page holds."""
        self._clock = clock or Clock()
        self._repositories: dict[str, _Repository] = {}
        self._ids = itertools.count(1000)
        self._used = 0

    @property
    def base_url(self) -> str:
        return self.url

    def repo(self, name: str, *, was: str | None = None) -> None:
        """Make an empty repository, or rename one. Seeding a repository also makes it."""
        with self._mutex:
            found = self._repositories.get((was or name).lower()) or _Repository(next(self._ids), name)
            found.name = name if was else found.name
            self._repositories[name.lower()] = found

    def issue(self, repo: str, title: str, body: str = "", *, by: str = "lee", assignees: Sequence[str] = ()) -> int:
        """Open one, and return its number."""
        with self._mutex:
            threads = self._repository(repo).threads
            number = len(threads) + 1
            row = self._written(by, body) | {"number": number, "title": title, "state": "open", "state_reason": None}
            threads[number] = _Thread(row | {"assignees": list(map(_user, assignees)), "labels": [], "closed_at": None})
            return number

    def pull(
        self,
        repo: str,
        title: str,
        body: str = "",
        *,
        by: str = "lee",
        reviewers: Sequence[str] = (),
        draft: bool = False,
    ) -> int:
        """Open one, and return its number."""
        with self._mutex:
            number = self.issue(repo, title, body, by=by)
            head = {"sha": f"{next(self._ids):040x}"}
            self._touch(repo, number).pull = {"id": next(self._ids), "draft": draft, "merged_at": None, "head": head}
            self.edit(repo, number, reviewers=reviewers)
            return number

    def edit(self, repo: str, number: int, **fields: Any) -> None:
        """Set `title`, `body`, `state` or `draft`, or `labels`, `assignees` or `reviewers` to a list of names."""
        with self._mutex:
            thread = self._touch(repo, number)
            for key, value in fields.items():
                if key == "reviewers" and thread.pull:
                    thread.pull["requested_reviewers"] = [_user(name) for name in value if name not in self.teams]
                    thread.pull["requested_teams"] = [{"slug": name} for name in value if name in self.teams]
                elif key == "draft" and thread.pull:
                    thread.pull[key] = value
                elif key in ("labels", "assignees"):
                    thread.issue[key] = [{"name": name} if key == "labels" else _user(name) for name in value]
                else:
                    thread.issue[key] = value
            closed = thread.issue["state"] == "closed"
            thread.issue["closed_at"] = (thread.issue["closed_at"] or self._now()) if closed else None

    def close(self, repo: str, number: int, *, merged: bool = False) -> None:
        with self._mutex:
            self.edit(repo, number, state="closed")
            if merged and (pull := self._touch(repo, number).pull):
                pull["merged_at"] = self._now()

    def delete(self, repo: str, number: int) -> None:
        self._repository(repo).threads[number].deleted = True

    def comment(self, repo: str, number: int, body: str, *, by: str = "lee", on_line: bool = False) -> None:
        with self._mutex:
            thread = self._touch(repo, number)
            (thread.line_comments if on_line else thread.comments).append(self._written(by, body))

    def review(self, repo: str, number: int, state: str = "APPROVED", body: str = "", *, by: str = "dana") -> None:
        """`state` is APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED or PENDING. Submitting ends the request."""
        with self._mutex:
            thread = self._touch(repo, number)
            row = {"id": next(self._ids), "user": _user(by), "body": body, "state": state}
            thread.reviews.append(row)
            if thread.pull and state != "PENDING":
                row["submitted_at"] = self._now()
                self.edit(repo, number, reviewers=[name for name in _asked(thread) if by not in self._members(name)])

    def check(self, repo: str, number: int, result: str, name: str = "ci", *, status: bool = False) -> None:
        """Set a check run, or with `status` a commit status, to `pending`, `success`, `failure` or another result."""
        with self._mutex:
            repository = self._repository(repo)
            sha = (repository.threads[number].pull or {})["head"]["sha"]
            if status:
                row: Json = {"context": name, "state": result}
            elif result == "pending":
                row = {"name": name, "status": "in_progress", "conclusion": None}
            else:
                row = {"name": name, "status": "completed", "conclusion": result}
            system = "status" if status else "check-runs"
            repository.checks.setdefault((sha, system), {})[name] = {"id": next(self._ids), **row}

    def release(self, repo: str, tag: str, body: str = "", *, draft: bool = False, prerelease: bool = False) -> None:
        """The same tag again changes that release, which keeps its place in the list."""
        with self._mutex:
            releases = self._repository(repo).releases
            if not any(row["tag_name"] == tag for row in releases):
                row: Json = {"id": next(self._ids), "tag_name": tag, "name": tag, "author": _user("lee")}
                link = f"https://github.com/{repo}/releases/tag/{tag}"
                releases.insert(0, row | {"html_url": link, "created_at": self._now(), "published_at": None})
            row = next(row for row in releases if row["tag_name"] == tag)
            published = None if draft else row["published_at"] or self._now()
            row |= {"body": body, "draft": draft, "prerelease": prerelease, "published_at": published}

    def answer(self, request: HttpRequest) -> HttpReply:
        token = request.headers.get("authorization", "").partition(" ")[2]
        if "user-agent" not in request.headers:
            reply = _error(
                403, "Request forbidden by administrative rules. Please make sure it has a User-Agent header"
            )
        elif request.headers.get("x-github-api-version", "2022-11-28") not in ("2022-11-28", "2026-03-10"):
            reply = _error(400, "Bad Request")
        elif self.token and token != self.token:
            reply = _error(401, "Bad credentials") if token else _error(404, "Not Found")
        else:
            reply = self._route(request)
        if reply.status == 200:
            etag = f'"{fingerprint(reply.body)}"'
            unchanged = request.headers.get("if-none-match") == etag
            reply = HttpReply(
                b"" if unchanged else reply.body, 304 if unchanged else 200, reply.headers | {"etag": etag}
            )
        self._used += reply.status != 304
        return self._with_headers(reply, request)

    def failure(self, kind: str, request: HttpRequest) -> HttpReply:
        permission = {"x-accepted-github-permissions": "issues=read"}
        replies = {
            "bad_credentials": _error(401, "Bad credentials"),
            "no_permission": _error(403, "Resource not accessible by personal access token", permission),
            "rate_limit": _error(403, "API rate limit exceeded", {"x-ratelimit-remaining": "0"}),
            "secondary_rate_limit": _error(403, "You have exceeded a secondary rate limit", {"retry-after": "30"}),
            "moved_away": _error(301, "Moved Permanently", {"location": f"http://localhost:{self.port}/"}),
            "search_timeout": HttpReply({"total_count": 0, "incomplete_results": True, "items": []}),
        }
        return self._with_headers(replies.get(kind) or super().failure(kind, request), request)

    def _with_headers(self, reply: HttpReply, request: HttpRequest) -> HttpReply:
        now = self._clock.now().astimezone(UTC)
        headers = {
            "date": format_datetime(now, usegmt=True),
            "x-ratelimit-limit": str(_HOURLY_LIMIT),
            "x-ratelimit-remaining": str(max(_HOURLY_LIMIT - self._used, 1)),
            "x-ratelimit-used": str(self._used),
            "x-ratelimit-reset": str(int((now + timedelta(hours=1)).timestamp())),
            "x-ratelimit-resource": "search" if request.path.startswith("/search") else "core",
        }
        if self.scopes is not None:
            headers["x-oauth-scopes"] = self.scopes
        if self.expires:
            headers["github-authentication-token-expiration"] = f"{self.expires.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        return replace(reply, headers=headers | reply.headers)

    def _route(self, request: HttpRequest) -> HttpReply:
        if request.path == "/search/issues":
            return self._search(request)
        address = re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)", request.path)
        name, number, rest = address.groups("") if address else ("", "", "")
        by_id = (found for found in self._repositories.values() if str(found.id) == number)
        repo = self._repositories.get(name.lower()) or next(by_id, None)
        if repo is None:
            return _error(404, "Not Found")
        request = replace(request, path=f"/repositories/{repo.id}{rest}")
        if name and name.lower() != repo.name.lower():
            return _error(301, "Moved Permanently", {"location": self._link(request)})
        match rest.split("/")[1:]:
            case []:
                return HttpReply({"id": repo.id, "name": repo.name.partition("/")[2], "full_name": repo.name})
            case ["issues"]:
                return self._page(request, _ordered(self._issues(repo), request.query))
            case ["releases"]:
                return self._page(request, repo.releases)
            case ["commits", sha, "check-runs"]:
                return self._page(request, list(repo.checks.get((sha, "check-runs"), {}).values()), "check_runs")
            case ["commits", sha, "status"]:
                rows = list(repo.checks.get((sha, "status"), {}).values())
                states = {row["state"] for row in rows}
                state = (
                    "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
                )
                return self._page(request, rows, "statuses", state=state, sha=sha)
            case [kind, number, *below] if number.isdecimal() and int(number) in repo.threads:
                return self._below_thread(request, repo, repo.threads[int(number)], [kind, *below])
        return _error(404, "Not Found")

    def _below_thread(self, request: HttpRequest, repo: _Repository, thread: _Thread, path: list[str]) -> HttpReply:
        match path:
            case _ if thread.deleted:
                return _error(410, "This issue was deleted")
            case ["issues"]:
                return HttpReply(self._row(repo, thread))
            case ["issues", "comments"]:
                return self._page(request, thread.comments)
            case ["pulls"] if thread.pull:
                return HttpReply(self._row(repo, thread) | thread.pull | {"review_comments": len(thread.line_comments)})
            case ["pulls", "reviews"] if thread.pull:
                return self._page(request, thread.reviews)
            case ["pulls", "comments"] if thread.pull:
                return self._page(request, thread.line_comments)
        return _error(404, "Not Found")

    def _search(self, request: HttpRequest) -> HttpReply:
        terms = set(request.query.get("q", "").lower().split())
        if not terms & {"is:issue", "is:pr"}:
            return _error(422, "Query must include 'is:issue' or 'is:pull-request'")
        rows = []
        for repo in {found.id: found for found in self._repositories.values()}.values():
            for thread in repo.threads.values():
                facts = ["archived:false", f"is:{thread.issue['state']}", "is:pr" if thread.pull else "is:issue"]
                facts += [f"assignee:{user['login']}" for user in thread.issue["assignees"]]
                facts += [f"review-requested:{login}" for name in _asked(thread) for login in self._members(name)]
                if not thread.deleted and terms <= set(map(str.lower, facts)):
                    rows.append(self._row(repo, thread))
        return self._page(request, _ordered(rows, {"state": "all"}), "items", incomplete_results=False)

    def _page(self, request: HttpRequest, rows: list[Json], key: str = "", **around: object) -> HttpReply:
        size = min(int(request.query.get("per_page", 30)), self.page_size)
        page = int(request.query.get("page", 1))
        if page > _DEEPEST_PAGE and request.path.endswith("/issues"):
            return _error(422, "Pagination with the page parameter is not supported for large datasets")
        more = page * size < len(rows)
        headers = {"link": f'<{self._link(request, page=page + 1)}>; rel="next"'} if more else {}
        shown = [dict(row) for row in rows[(page - 1) * size : page * size]]
        return HttpReply({"total_count": len(rows), **around, key: shown} if key else shown, headers=headers)

    def _link(self, request: HttpRequest, **query: object) -> str:
        return f"{self.url}{request.path}?{urlencode({**request.query, **query})}".rstrip("?")

    def _issues(self, repo: _Repository) -> list[Json]:
        return [self._row(repo, thread) for thread in repo.threads.values() if not thread.deleted]

    def _row(self, repo: _Repository, thread: _Thread) -> Json:
        link = f"https://github.com/{repo.name}/{'pull' if thread.pull else 'issues'}/{thread.issue['number']}"
        row = thread.issue | {"html_url": link, "repository_url": f"{self.url}/repos/{repo.name}"}
        if thread.pull:
            row |= {"draft": thread.pull["draft"], "pull_request": {"merged_at": thread.pull["merged_at"]}}
        return row | {"comments": len(thread.comments)}

    def _repository(self, name: str) -> _Repository:
        self.repo(name)
        return self._repositories[name.lower()]

    def _touch(self, repo: str, number: int) -> _Thread:
        thread = self._repository(repo).threads[number]
        thread.issue["updated_at"] = self._now()
        return thread

    def _members(self, reviewer: str) -> Sequence[str]:
        return self.teams.get(reviewer, [reviewer])

    def _written(self, by: str, body: str) -> Json:
        now = self._now()
        return {"id": next(self._ids), "user": _user(by), "body": body or None, "created_at": now, "updated_at": now}

    def _now(self) -> str:
        return f"{self._clock.now().astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _user(login: str) -> Json:
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _asked(thread: _Thread) -> list[str]:
    pull = thread.pull or {"requested_reviewers": [], "requested_teams": []}
    return [user["login"] for user in pull["requested_reviewers"]] + [team["slug"] for team in pull["requested_teams"]]


def _ordered(rows: list[Json], query: dict[str, str]) -> list[Json]:
    state, since = query.get("state", "open"), query.get("since", "")
    order = "updated_at" if query.get("sort") == "updated" else "created_at"
    kept = [row for row in rows if state in ("all", row["state"]) and row["updated_at"] >= since]
    return sorted(kept, key=lambda row: (row[order], row["id"]), reverse=query.get("direction") != "asc")


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> HttpReply:
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return HttpReply(body, status, headers or {})
