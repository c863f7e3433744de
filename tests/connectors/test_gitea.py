"""Against a real Gitea, so on the real clock."""

import pytest
from pydantic import ValidationError

from allswell.clock import Clock
from allswell.connectors.forge.gitea import GiteaSource
from allswell.errors import Unreadable
from support.reader import Reader

pytestmark = pytest.mark.anyio


@pytest.fixture
def me(gitea):
    return gitea.user()


@pytest.fixture
def repo(gitea, me):
    name = gitea.repo(private=True)
    gitea.invite(name, me)
    return name


@pytest.fixture
def reader(gitea, me, repo, tmp_path):
    def make(**settings):
        token = gitea.token(me, ["read:issue", "read:repository", "read:user"])
        defaults = {"repo": repo, "me": me, "token": token, "base_url": gitea.url}
        return Reader(GiteaSource(**defaults | settings), tmp_path, Clock())

    return make


@pytest.mark.slow
async def test_a_pull_request_is_followed_from_request_to_close(gitea, repo, me, reader):
    mine = reader()
    gitea.pull(repo, "Retry uploads", "They now retry.", reviewers=[me])
    [asked] = await mine.news()
    assert (asked.text, asked.tags, asked.to_me) == ("They now retry.", ("review_requested",), True)
    assert asked.url == f"{gitea.url}/{repo}/pulls/1"
    assert await mine.news() == []

    gitea.status(repo, 1, "failure", "lint")
    gitea.status(repo, 1, "success", "unit")
    [failing] = await mine.news()
    assert (failing.tags, failing.details["failing"]) == (("review_requested", "checks_failing"), ["lint"])
    assert await mine.recheck(failing) == failing

    gitea.review(repo, 1, "REQUEST_CHANGES", "Needs a test", by=me)
    assert await mine.recheck(failing) is None
    assert await mine.news() == []

    path = gitea.api("GET", f"/repos/{repo}/pulls/1/files")[0]["filename"]
    on_line = [{"path": path, "body": "Like this?", "new_position": 1}]
    gitea.api("POST", f"/repos/{repo}/pulls/1/reviews", "lee", event="COMMENT", comments=on_line)
    gitea.api("POST", f"/repos/{repo}/pulls/1/requested_reviewers", "lee", reviewers=[me])
    [again] = await mine.news()
    assert "lee: Like this?" in again.text and "review_requested" in again.tags

    gitea.close(repo, 1)
    assert await mine.recheck(again) is None
    assert [item.tags for item in await mine.news()] == [("closed",)]


async def test_more_issues_than_a_page_and_releases_are_read(gitea, repo, me, reader):
    mine = reader()
    for number in range(52):
        gitea.issue(repo, f"Issue {number}")
    gitea.release(repo, "v1")
    gitea.release(repo, "v2", draft=True)
    items = await mine.news()
    assert len(items) == 53 and items[-1].tags == ("released",)
    assert items[0].details == {"kind": "issue"}

    gitea.comment(repo, 1, f"@{me} this is the oldest")
    gitea.api("PATCH", f"/repos/{repo}", has_releases=False, name=f"renamed-{me}")
    [item] = await mine.news()
    assert (item.title, item.to_me, mine.reading.incomplete) == ("Issue 0", True, None)


async def test_a_deleted_issue_is_resolved_but_a_hidden_one_is_unreadable(gitea, repo, me, reader):
    mine = reader()
    gitea.issue(repo, "Deleted")
    gitea.issue(repo, "Hidden")
    deleted, hidden = sorted(await mine.news(), key=lambda item: item.title)

    gitea.delete(repo, 1)
    assert await mine.recheck(deleted) is None

    gitea.api("PATCH", f"/repos/{repo}", has_issues=False)
    with pytest.raises(Unreadable):
        await mine.recheck(hidden)

    gitea.api("DELETE", f"/repos/{repo}/collaborators/{me}")
    for attempt in (mine.recheck(hidden), mine.news()):
        with pytest.raises(Unreadable, match="404"):
            await attempt


async def test_what_waits_comes_once_from_listed_and_other_repositories(gitea, repo, me, reader):
    gitea.api("POST", "/orgs", username=f"org-{me}")
    other = gitea.api("POST", f"/orgs/org-{me}/repos", name="web", auto_init=True)["full_name"]
    units = {"repo.code": "write", "repo.pulls": "write"}
    team = gitea.api("POST", f"/orgs/org-{me}/teams", name="core", units_map=units, includes_all_repositories=True)
    gitea.api("PUT", f"/teams/{team['id']}/members/{me}")
    gitea.issue(repo, "Mine to do", assignees=[me])
    gitea.issue(other, "Not mine")
    number = gitea.pull(other, "My team's to review")
    gitea.api("POST", f"/repos/{other}/pulls/{number}/requested_reviewers", team_reviewers=["core"])
    mine = reader(waiting=True, lookback="1ms")

    listed, elsewhere = await mine.news()

    assert (listed.title, listed.tags) == ("Mine to do", ("assigned",))
    assert (elsewhere.label, elsewhere.tags) == ("web#2", ("review_requested",))
    assert await mine.news() == []
    gitea.review(other, number, by=me)
    assert await mine.recheck(elsewhere) is None


async def test_a_token_that_cannot_do_the_job_is_named(gitea, me, reader):
    with pytest.raises(Unreadable, match="replace the token"):
        await reader(token="gitea-revoked-91d2").news()
    with pytest.raises(Unreadable, match="read:issue"):
        await reader(token=gitea.token(me, ["read:repository"])).news()
    with pytest.raises(Unreadable, match=f"owner, {me}; use a token of kim"):
        await reader(repo=[], waiting=True, me="kim").news()

    [finding] = await reader(waiting=True, token=gitea.token(me)).diagnose()
    assert finding.level == "warn" and "read:user" in finding.fix


def test_waiting_without_a_token_is_refused():
    with pytest.raises(ValidationError, match="needs your own token"):
        GiteaSource(base_url="https://git.example.com", waiting=True, me="dana")


async def test_a_pattern_finds_an_organisations_private_repositories(gitea, me, reader):
    gitea.api("POST", "/orgs", username=f"{me}-org")
    for name in ("api", "old-site"):
        gitea.api("POST", f"/orgs/{me}-org/repos", name=name, private=True)
        gitea.invite(f"{me}-org/{name}", me)
        gitea.issue(f"{me}-org/{name}", name, by=me)

    assert [item.title for item in await reader(repo=f"{me}-org/*", exclude="old-*").news()] == ["api"]
