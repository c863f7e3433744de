import json
from datetime import timedelta

import pytest
from pydantic import ValidationError

from allswell.connectors.forge.github import GitHubSource
from allswell.errors import Unreadable
from allswell.protocols.source import Unparsable
from allswell.testing.github import GitHubServer
from allswell.testing.server import HttpReply, HttpServer
from support.contexts import context_for
from support.reader import Reader

pytestmark = pytest.mark.anyio

API = "acme/api"
TOKEN = "ghp_forge-test-5c1d9e"


@pytest.fixture
def github(clock):
    with GitHubServer(clock) as server:
        server.token = TOKEN
        server.repo(API)
        yield server


@pytest.fixture
def reader(github, clock, tmp_path):
    def make(**settings):
        source = GitHubSource(**{"repo": API, "token": TOKEN, "me": "Dana", "base_url": github.base_url, **settings})
        return Reader(source, tmp_path, clock, pause=timedelta(hours=1))

    return make


@pytest.fixture
def dana(reader):
    return reader()


def rewrite(github, monkeypatch, change):
    """Lets `change` alter each reply, or the server just after it."""
    answer = github.answer

    def altered(request):
        reply = answer(request)
        return change(request, reply) or reply

    monkeypatch.setattr(github, "answer", altered)


# What becomes an item


async def test_a_pull_request_is_one_item_with_its_state_and_what_was_said(github, dana, clock):
    github.pull(API, "Retry uploads", "<!-- template -->\r\nUploads now\r\nretry.", reviewers=["dana", "kim"])
    github.edit(API, 1, labels=["storage"])
    github.comment(API, 1, "Ready.")
    clock.advance(minutes=1)
    github.comment(API, 1, "Off by one?", by="sam", on_line=True)
    github.review(API, 1, "CHANGES_REQUESTED", "Needs a test", by="sam")
    github.check(API, 1, "failure", "lint")

    [item] = await dana.news()

    assert (item.label, item.title, item.author) == ("api#1", "Retry uploads", "lee")
    assert item.url == "https://github.com/acme/api/pull/1"
    assert item.text == "Uploads now retry.\nlee: Ready.\nsam: Off by one?\nsam (changes requested): Needs a test"
    assert item.tags == ("review_requested", "changes_requested", "checks_failing")
    assert item.details == {"kind": "pull request", "labels": ["storage"], "reviewers": ["kim"], "failing": ["lint"]}
    assert item.to_me and item.open


async def test_the_first_read_goes_back_only_as_far_as_the_lookback(github, dana, clock):
    github.issue(API, "Old")
    github.release(API, "v0")
    clock.advance(days=2)
    github.close(API, github.issue(API, "Closed"))
    github.close(API, github.pull(API, "Merged"), merged=True)

    found = [(item.title, item.tags, item.open) for item in await dana.news()]
    assert found == [("Closed", ("closed",), False), ("Merged", ("merged",), False)]


async def test_a_version_holds_all_comments_since_the_bookmark_and_does_not_depend_on_it(github, dana, reader, clock):
    github.issue(API, "Slow")
    github.comment(API, 1, "told already")
    await dana.news()
    github.comment(API, 1, "first")
    await dana.news(settle=False)
    github.comment(API, 1, "second")

    [item], [afresh] = await dana.news(), await reader().news()

    assert item.text == "lee: first\nlee: second"
    assert "told already" in afresh.text
    assert afresh.version == item.version


async def test_a_comment_stamped_before_the_bookmark_that_no_read_saw_is_shown(github, dana, clock):
    github.issue(API, "Slow")
    await dana.news()
    clock.advance(minutes=-2)
    github.comment(API, 1, "listed late")

    assert [item.text for item in await dana.news()] == ["lee: listed late"]


@pytest.mark.parametrize(
    ("change", "returns"),
    [
        (lambda github: github.comment(API, 1, "Why?"), True),
        (lambda github: github.review(API, 1, by="kim"), True),
        (lambda github: github.edit(API, 1, title="Other"), True),
        (lambda github: github.edit(API, 1, body="Other"), True),
        (lambda github: github.edit(API, 1, draft=True), True),
        (lambda github: github.edit(API, 1, assignees=["dana"]), True),
        (lambda github: github.close(API, 1), True),
        (lambda github: github.check(API, 1, "failure"), True),
        (lambda github: github.check(API, 1, "error", status=True), True),
        (lambda github: github.check(API, 1, "success"), False),
        (lambda github: github.edit(API, 1, labels=["size/S"], assignees=["kim"]), False),
        (lambda github: github.comment(API, 1, "Mine", by="dana"), False),
        (lambda github: github.review(API, 1, by="dana"), False),
        (lambda github: github.review(API, 1, "PENDING", "unsent", by="kim"), False),
    ],
)
async def test_an_item_comes_back_only_when_something_that_matters_changed(github, dana, change, returns):
    github.pull(API, "Retry uploads", reviewers=["dana"])
    github.check(API, 1, "pending")
    await dana.news()
    await dana.news()
    change(github)

    assert len(await dana.news()) == returns
    assert await dana.news() == []


async def test_being_asked_again_after_a_review_is_news(github, dana):
    github.pull(API, "Retry uploads", reviewers=["dana"])
    await dana.news()
    github.review(API, 1, "CHANGES_REQUESTED")
    github.edit(API, 1, reviewers=["dana"])

    assert [item.tags for item in await dana.news()] == [("review_requested", "changes_requested")]


async def test_checks_are_news_when_they_fail_and_when_they_recover_but_not_when_run_again(github, dana):
    github.pull(API, "Retry uploads")
    await dana.news()
    told = []
    for result in ("failure", "pending", "failure", "pending", "success"):
        github.check(API, 1, result)
        told.append([item.tags for item in await dana.news()])

    assert told == [[("checks_failing",)], [], [], [], [("checks_passing",)]]


@pytest.mark.parametrize(
    ("results", "tag"),
    [
        ([], "open"),
        (["success", "skipped"], "checks_passing"),
        (["success", "pending"], "checks_running"),
        (["pending", "success", "timed_out"], "checks_failing"),
        (["success", "cancelled"], "open"),
    ],
)
async def test_checks_are_summed_up_or_left_out(github, dana, results, tag):
    github.page_size = 2
    github.pull(API, "Retry uploads")
    for number, result in enumerate(results):
        github.check(API, 1, result, f"job {number}")

    assert [item.tags for item in await dana.news()] == [(tag,)]


async def test_checks_that_the_token_cannot_read_are_not_called_passing(github, dana):
    github.pull(API, "Retry uploads")
    github.check(API, 1, "success", status=True)
    github.fail("no_permission", on="check-runs", times=None)

    assert [item.tags for item in await dana.news()] == [("open",)]
    assert "checks of acme/api cannot be read" in dana.reading.warnings[0]


@pytest.mark.parametrize(
    ("states", "tag"),
    [
        (["APPROVED", "COMMENTED"], "approved"),
        (["CHANGES_REQUESTED", "APPROVED"], "approved"),
        (["APPROVED", "DISMISSED"], "open"),
    ],
)
async def test_a_reviewers_last_verdict_stands(github, dana, states, tag):
    github.pull(API, "Retry uploads")
    for state in states:
        github.review(API, 1, state, by="kim")

    assert [item.tags for item in await dana.news()] == [(tag,)]


@pytest.mark.parametrize(
    ("text", "mine"),
    [
        ("Thoughts, @DANA.", True),
        ("@dana-bot and @danah", False),
        ("mail x@dana.example", False),
        ("the @dana/core team", False),
        ("<!-- cc @dana -->", False),
    ],
)
async def test_a_mention_addresses_the_reader(github, dana, text, mine):
    github.issue(API, "In the description", text)
    github.comment(API, github.issue(API, "In a comment"), text)

    assert [item.to_me for item in await dana.news()] == [mine, mine]


async def test_a_mention_already_told_does_not_address_the_reader_again(github, dana):
    github.comment(API, github.issue(API, "Slow", "cc @dana"), "@dana?")
    await dana.news()
    github.comment(API, 1, "Never mind")

    assert [item.to_me for item in await dana.news()] == [False]


async def test_tidying_what_was_closed_long_ago_is_no_item(github, dana, clock):
    github.close(API, github.issue(API, "Ancient"))
    clock.advance(days=90)
    github.edit(API, 1, labels=["locked"])
    assert await dana.news() == []

    github.comment(API, 1, "It is back")
    assert len(await dana.news()) == 1


async def test_a_busy_day_stays_compact_and_keeps_the_mention(github, dana):
    for number in range(1, 26):
        github.pull(API, f"Change {number}", "word " * 2000)
        for text in ["@dana look", *["more " * 500] * 10]:
            github.comment(API, number, text)

    items = await dana.news()

    assert sum(len(item.text) for item in items) < 20_000
    assert all("@dana look" in item.text and "8 more new comments" in item.text for item in items)


async def test_a_cut_never_leaves_half_a_token(github, dana):
    github.issue(API, "Leak", "x" * 3985 + TOKEN + "y" * 100)

    assert "ghp_" not in (await dana.news())[0].text


async def test_releases_come_once_even_when_published_far_down_the_list(github, dana):
    github.release(API, "v1.9", draft=True)
    github.release(API, "v2.0-rc", "Faster", prerelease=True)
    [candidate] = await dana.news()
    assert (candidate.label, candidate.text, candidate.tags) == ("api v2.0-rc", "Faster", ("prerelease",))

    github.release(API, "v1.9")
    github.release(API, "v2.0-rc", "Faster still", prerelease=True)
    assert [(item.title, item.tags) for item in await dana.news()] == [("v1.9", ("released",))]

    github.page_size = 2
    for patch in range(5):
        github.release(API, f"v2.0.{patch}")
    assert len(await dana.news()) == 5


async def test_one_unparsable_row_is_named_and_the_rest_go_on(github, dana, monkeypatch):
    for title in ("One", "Two", "Three"):
        github.issue(API, title)
    github.edit(API, 2, title=None)
    rewrite(github, monkeypatch, lambda request, reply: reply.body.append(7) if "releases" in request.path else None)

    items = await dana.news()

    broken = [item for item in items if isinstance(item, Unparsable)]
    assert [item.title for item in items if item not in broken] == ["One", "Three"]
    assert len(broken) == 2 and broken[0].id == "acme/api#2" and "title" in broken[0].reason
    assert dana.reading.incomplete is None


# Paging and conditional requests


@pytest.mark.parametrize("apart", [0, 1, 60])
@pytest.mark.parametrize("meanwhile", ["comment", "delete"])
async def test_no_issue_is_skipped_when_one_moves_during_paging(github, dana, clock, monkeypatch, apart, meanwhile):
    github.page_size = 3
    for number in range(1, 11):
        github.issue(API, f"Issue {number}")
        clock.advance(seconds=apart)

    def move(request, reply):
        if len(github.requests) == (3 if apart == 0 else 1):  # The third request is the first by page number.
            github.comment(API, 1, "Moved") if meanwhile == "comment" else github.delete(API, 1)

    rewrite(github, monkeypatch, move)

    assert {item.label for item in await dana.news()} == {f"api#{number}" for number in range(1, 11)}


async def test_a_list_too_deep_for_page_numbers_is_read_whole(github, dana, clock):
    github.page_size = 3
    for number in range(40):
        github.issue(API, f"Issue {number}")
        clock.advance(minutes=1)

    assert len(await dana.news()) == 40


async def test_two_changes_in_the_second_of_a_read_both_arrive(github, dana):
    dana.pause = timedelta(0)
    github.pull(API, "Retry uploads")
    await dana.news()
    github.review(API, 1, by="kim")

    assert [item.tags for item in await dana.news()] == [("approved",)]


async def test_an_idle_read_costs_no_quota(github, dana, monkeypatch):
    github.pull(API, "Retry uploads")
    github.release(API, "v1")
    await dana.news()
    await dana.news()
    statuses = []
    rewrite(github, monkeypatch, lambda request, reply: statuses.append(reply.status))

    assert await dana.news() == []
    assert statuses == [304] * 4


async def test_the_cursor_and_the_watching_of_checks_are_bounded(github, dana):
    for number in range(55):
        github.pull(API, f"Change {number}")
        github.issue(API, f"Issue {number}")
    assert len(await dana.news()) == 110
    github.requests.clear()
    await dana.news()

    assert sum("check-runs" in request.path for request in github.requests) == 50
    assert len(json.dumps(dana.cursors)) < 20_000


async def test_a_watched_pull_request_that_vanished_does_not_block_the_source(github, dana):
    github.pull(API, "Spam")
    await dana.news()
    github.check(API, 1, "failure")
    github.delete(API, 1)

    assert await dana.news() == []
    assert dana.reading.incomplete is None


# Failures


@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        ("bad_credentials", "credentials", "Bad credentials.*replace the token"),
        ("no_permission", "access", "issues=read"),
        ("404", "missing", "token can see it"),
        ("rate_limit", "rate_limit", "3601 s"),
        ("secondary_rate_limit", "rate_limit", "rate limit"),
        ("429", "rate_limit", "rate limit"),
        ("502", "unreachable", "502"),
        ("reset", "unreachable", "disconnected"),
        ("hang", "unreachable", "Timeout"),
        ("html", "bad_reply", "API root"),
        ("moved_away", "bad_reply", "another host"),
        (HttpReply({"message": "not a list"}), "bad_reply", "JSON"),
        (HttpReply(status=302, headers={"location": "/again"}), "bad_reply", "302"),
    ],
)
async def test_a_failed_read_is_not_a_quiet_day_and_its_items_arrive_later(github, reader, fault, cause, words):
    dana = reader(timeout="200ms" if fault == "hang" else "30s")
    github.issue(API, "Slow")
    github.fail(fault, times=None)
    with pytest.raises(Unreadable, match=words) as raised:
        await dana.news()
    assert raised.value.cause == cause

    github.heal()
    assert len(await reader().news()) == 1


async def test_a_short_rate_limit_is_waited_out(github, dana, clock):
    github.issue(API, "Slow")
    github.fail("secondary_rate_limit")
    before = clock.now()

    assert len(await dana.news()) == 1
    assert clock.now() - before == dana.pause + timedelta(seconds=30)


async def test_a_long_rate_limit_gives_a_partial_read_and_the_rest_comes_once(github, dana, clock):
    for number in range(1, 7):
        github.comment(API, github.issue(API, f"Issue {number}"), f"On {number}")
        clock.advance(minutes=number % 2)
    github.fail("rate_limit", on="comments", skip=2)

    first = await dana.news()
    assert (len(first), dana.reading.incomplete.cause) == (2, "rate_limit")

    assert [item.text for item in first + await dana.news()] == [f"lee: On {number}" for number in range(1, 7)]
    assert sum("comments" in request.path for request in github.requests) == 7


async def test_a_thread_that_keeps_failing_blocks_no_other_and_is_not_lost(github, dana):
    for number in range(1, 4):
        github.comment(API, github.issue(API, f"Issue {number}"), "Hello")
    github.fail("500", on="/issues/1/", times=3)

    assert [len(await dana.news()) for _ in range(3)] == [2, 0, 0]
    assert dana.reading.incomplete
    assert [item.text for item in await dana.news()] == ["lee: Hello"]


async def test_a_slow_backlog_is_taken_in_parts(github, dana, clock, monkeypatch):
    for number in range(10):
        github.comment(API, github.issue(API, f"Issue {number}"), "Hello")
    rewrite(github, monkeypatch, lambda request, reply: clock.advance(seconds=9))

    first = await dana.news()
    assert "the rest comes next time" in str(dana.reading.incomplete)
    assert len(first) + len(await dana.news()) == 10
    assert dana.reading.incomplete is None


async def test_a_renamed_repository_is_followed(github, dana):
    github.pull(API, "Retry uploads")
    github.repo("acme/core", was=API)

    assert [item.url for item in await dana.news()] == ["https://github.com/acme/core/pull/1"]


@pytest.mark.parametrize("header", ["location", "link"])
async def test_the_token_is_not_taken_to_another_of_the_agents_hosts(github, dana, clock, tmp_path, header):
    github.issue(API, "Slow")
    with HttpServer() as other:
        redirect = HttpReply(status=301, headers={"location": other.url})
        link = HttpReply([{"id": 1}], headers={"link": f'<{other.url}>; rel="next"'})
        github.fail(redirect if header == "location" else link, times=None)
        async with context_for(tmp_path, clock, dana.source, GitHubSource(repo=API, base_url=other.url)) as context:
            with pytest.raises(Unreadable, match="another host"):
                await dana.source.read(context, API, None, clock.now())

    assert other.requests == []


# The re-check


@pytest.mark.parametrize(
    "change",
    [
        lambda github: github.close(API, 1),
        lambda github: github.close(API, 1, merged=True),
        lambda github: github.delete(API, 1),
        lambda github: github.review(API, 1, "COMMENTED", "Fine"),
    ],
)
async def test_closed_merged_deleted_or_reviewed_is_resolved(github, dana, change):
    github.pull(API, "Retry uploads", reviewers=["dana"])
    [item] = await dana.news()
    change(github)

    assert await dana.recheck(item) is None


async def test_what_is_not_resolved_gets_fresh_tags(github, dana):
    github.pull(API, "Retry uploads")
    github.review(API, 1, "COMMENTED", "An earlier round")
    github.edit(API, 1, reviewers=["dana"])
    github.close(API, github.issue(API, "Closed when read"))
    github.release(API, "v1")
    pull, closed, release = await dana.news()
    github.review(API, 1, by="kim")
    github.check(API, 1, "success")

    fresh = await dana.recheck(pull)

    assert (fresh.tags, fresh.version) == (("review_requested", "approved", "checks_passing"), pull.version)
    assert [await dana.recheck(closed), await dana.recheck(release)] == [closed, release]


async def test_a_404_is_unreadable_never_resolved(github, dana):
    github.issue(API, "Slow")
    [item] = await dana.news()
    github.fail("404")

    with pytest.raises(Unreadable):
        await dana.recheck(item)


# Across repositories


async def test_what_waits_comes_from_any_repository_however_old(github, reader, clock):
    github.teams = {"core": ["dana"], "web": ["kim"]}
    github.pull("acme/web", "Mine to review", reviewers=["dana"])
    github.pull("acme/web", "My team's", reviewers=["core"])
    github.pull("acme/web", "Another team's", reviewers=["web"])
    github.issue("other/docs", "Mine to do", assignees=["dana"])
    github.close("other/docs", github.issue("other/docs", "Done", assignees=["dana"]))
    clock.advance(days=40)
    dana = reader(repo=[], waiting=True)

    items = await dana.news()

    assert {item.label: item.tags for item in items if item.to_me} == {
        "web#1": ("review_requested",),
        "web#2": ("review_requested",),
        "docs#1": ("assigned",),
    }
    assert len(items) == 3 and await dana.news() == []
    github.review("acme/web", 2)
    assert await dana.recheck(next(item for item in items if item.label == "web#2")) is None


@pytest.mark.parametrize("renamed", [False, True])
async def test_a_listed_repository_gives_no_double_item(github, reader, clock, renamed):
    github.pull(API, "Old", reviewers=["dana"])
    clock.advance(days=40)
    github.pull(API, "New", reviewers=["dana"])
    github.edit(API, 2, assignees=["dana"])
    github.issue("acme/web", "Elsewhere", assignees=["dana"])
    if renamed:
        github.repo("acme/core", was=API)
    dana = reader(repo="Acme/API", waiting=True)

    assert sorted(item.title for item in await dana.news()) == ["Elsewhere", "New", "Old"]
    assert sum("search" in request.path for request in github.requests) == 3

    github.check(API, 1, "failure")
    assert [item.title for item in await dana.news()] == ["Old"]


async def test_a_search_that_timed_out_is_not_an_empty_one(github, reader):
    github.fail("search_timeout", on="search")

    with pytest.raises(Unreadable, match="timed out"):
        await reader(repo=[], waiting=True).news()


# The token and the settings


@pytest.mark.parametrize(
    ("scopes", "days", "level", "words"),
    [
        ("read:org, repo, workflow", None, "warn", "can write (scopes: repo, workflow)"),
        ("public_repo", None, "warn", "can write"),
        (None, 3, "warn", "expires on 2027-01-07"),
        ("read:org", 90, "ok", "can only read"),
        (None, None, "ok", "does not say whether it can write"),
    ],
)
async def test_a_token_that_can_write_or_expires_soon_is_warned_of(github, dana, clock, scopes, days, level, words):
    github.scopes, github.expires = scopes, days and clock.now() + timedelta(days=days)
    await dana.news()
    [finding] = await dana.diagnose()

    assert finding.level == level and words in finding.text
    assert list(dana.reading.warnings) == ([f"{finding.text}; {finding.fix}"] if level == "warn" else [])


async def test_doctor_names_the_fix_for_a_private_repository(reader):
    [finding] = await reader(token=None).diagnose()

    assert finding.level == "fail" and "set token if it is private" in finding.fix


def test_repositories_are_targets_in_any_letter_case():
    source = GitHubSource(repo=["Acme/API", " acme/api/", "acme/.github"], waiting=True, me="@dana")

    assert source.targets() == ("acme/api", "acme/.github", "waiting")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "give repo"),
        ({"waiting": True}, "needs me"),
        ({"repo": "https://github.com/acme/api"}, "OWNER/NAME"),
        ({"repo": "acme/.."}, "OWNER/NAME"),
        ({"repo": "acme/api, acme/web"}, "a list such as"),
        ({"repo": API, "me": "Dana Novak"}, "your login"),
    ],
)
def test_bad_settings_name_the_fix(settings, words):
    with pytest.raises(ValidationError, match=words):
        GitHubSource(**settings)
