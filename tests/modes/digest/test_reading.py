"""The gate: what is read is never lost, and what is not read is named."""

from datetime import UTC, datetime, timedelta

from allswell import Item, Unparsable, Unreadable
from support.digests import inbox_of, report
from support.fakes import Board


def titles(seen):
    return [item["title"] or item["text"] for item in seen.items]


def test_an_item_is_reported_once_and_then_the_agent_is_idle(digest, board, reader, model):
    board.post(1)
    first, second = digest().run_sync(), digest().run_sync()
    assert (first.outcome, first.model_calls, second.outcome) == ("done", 1, "idle")
    assert reader.texts == [first.text]
    assert len(model.requests) == 1


def test_an_invented_line_is_dropped_and_the_unreadable_source_is_named(
    digest, slack, github, in_slack, on_github, model, reader, alerts, clock
):
    slack.add_message("#eng", "Deploy at noon")
    github.pull("acme/api", "Rotate the keys")
    github.fail("bad_credentials", times=None)
    model.script(report(("Lee deploys at noon.", "i1"), ("Pull request 99 is ready.", "i2"), ("GitHub is quiet.",)))
    agent = digest(sources={"team": in_slack("#eng"), "code": on_github})

    run = agent.run_sync()
    assert (run.outcome, run.sources["code"]["state"]) == ("partial", "unreadable")
    assert "Lee deploys at noon." in run.text
    assert "request 99" not in run.text and "quiet" not in run.text
    assert "Could not read code: the credentials were refused" in reader.texts[0]
    assert "Could not read code" in alerts.texts[0]

    github.heal()
    clock.advance(days=3)  # Longer than the look-back, which counts from the first attempt.
    assert "Rotate the keys" in agent.run_sync().text


def test_when_all_sources_fail_there_is_a_notice_and_no_model_call(digest, board, model, reader, alerts):
    board.faults["read"] = Unreadable("HTTP 503", "unreachable")
    run = digest(sources={"eng": board, "ops": Board(faults={"read": KeyError("bug")})}).run_sync()
    assert (run.outcome, model.requests, reader.texts) == ("failed", [], [])
    assert "Could not read eng: it was unavailable (HTTP 503)." in alerts.texts[0]
    assert "Could not read ops: KeyError" in alerts.texts[0]


def test_an_edition_that_names_a_fault_where_notices_go_is_the_only_message(make_agent, board, reader):
    board.post(1)
    sources = {"eng": board, "ops": Board(faults={"read": Unreadable("HTTP 401", "credentials")})}
    run = make_agent(sources=sources, deliver={"me": reader}).run_sync()
    assert "Could not read ops" in run.text
    assert reader.texts == [run.text]


def test_a_rate_limit_on_page_three_loses_no_older_message(digest, slack, in_slack, model, clock):
    slack.page_size, slack.retry_after = 15, 7200
    for number in range(60):
        slack.add_message("#eng", f"message {number}", at=clock.now() - timedelta(minutes=60 - number))
    slack.fail("429", on="conversations.history", skip=2)
    agent = digest(sources={"team": in_slack("#eng")})

    first = agent.run_sync()
    assert (first.outcome, first.sources["team"]["state"]) == ("partial", "partial")
    assert "Read only part of team: its rate limit was reached" in first.text
    clock.advance(minutes=11)
    assert agent.run_sync().outcome == "done"
    assert sorted(title for seen in model.seen for title in titles(seen)) == sorted(f"message {n}" for n in range(60))


def test_a_reply_under_an_old_parent_is_reported_once(digest, slack, in_slack, model, clock):
    parent = slack.add_message("#eng", "Who owns the pager?")
    agent = digest(sources={"team": in_slack("#eng")})
    agent.run_sync()
    clock.advance(days=5)
    slack.add_message("#eng", "I do now", thread=parent)
    assert [agent.run_sync().outcome for _ in range(2)] == ["done", "idle"]
    assert titles(model.seen[1]) == ["I do now"]


def test_its_own_posts_in_a_channel_that_it_reads_wake_nothing(digest, slack, in_slack, clock):
    slack.add_message("#eng", "Deploy at noon")
    agent = digest(sources={"team": in_slack("#eng")}, deliver={"me": in_slack("#eng")})
    assert agent.run_sync().outcome == "done"
    clock.advance(minutes=5)
    assert (agent.run_sync().outcome, len(slack.posts)) == ("idle", 1)


def test_an_issue_that_is_updated_during_paging_hides_no_other(digest, github, on_github, clock, states):
    for number in range(6):
        github.issue("acme/api", f"Issue {number}")
        clock.advance(minutes=1)
    github.page_size, answer, pages = 2, github.answer, []

    def update_after_the_first_page(request):
        reply = answer(request)
        pages.extend([request] if request.path.endswith("/issues") else [])
        if len(pages) == 1 and request is pages[0]:
            github.comment("acme/api", 1, "Still there")
            github.comment("acme/api", 3, "Same here")
        return reply

    github.answer = update_after_the_first_page
    agent = digest(sources={"code": on_github}, model="none")
    agent.run_sync()
    agent.run_sync()
    assert len(pages) > 2
    assert states() == {f"Issue {number}": "reported" for number in range(6)}


def test_a_repeat_is_judged_against_the_latest_version_only(digest, board):
    agent, outcomes = digest(model="none"), []
    for text in ("down", "down", "up", "down"):
        board.post(1, text=text)
        outcomes.append(agent.run_sync().outcome)
    assert outcomes == ["done", "idle", "done", "done"]


def test_a_newer_version_replaces_a_pending_one_and_stays_addressed_to_the_reader(digest, board, model):
    board.post(1, "Old title", to_me=True)
    model.fail("401")
    agent = digest()
    agent.run_sync()
    board.post(1, "New title")
    agent.run_sync()
    assert [(item["title"], item["to_me"]) for item in model.seen[0].items] == [("New title", True)]


def test_another_channel_starts_another_cursor_and_says_so(digest, slack, in_slack, clock):
    slack.add_channel("#ops")
    slack.add_message("#eng", "In eng")
    slack.add_message("#ops", "In ops")
    clock.advance(hours=1)
    first = digest(sources={"team": in_slack("#eng")}).run_sync()
    second = digest(sources={"team": in_slack(["#eng", "#ops"])}).run_sync()
    assert "First run for team: read back to Sun 3 January, 08:30 UTC." in first.text
    assert "First run for team #ops:" in second.text
    assert "In ops" in second.text and "In eng" not in second.text


def test_the_first_run_is_announced_by_the_first_edition_that_arrives(digest, board, model):
    agent = digest()
    board.post(1)
    model.fail("401")
    assert agent.run_sync().outcome == "failed"
    assert "First run for eng" in agent.run_sync().text
    board.post(2)
    assert "First run" not in agent.run_sync().text


def test_ignored_items_never_reach_the_model_even_if_addressed_to_the_reader(digest, model, states):
    board = Board(ignore=[{"author": "DEPENDABOT"}, "lunch"])
    board.post(1, author="dependabot[bot]", to_me=True)
    board.post(2, text="Lunch?")
    agent = digest(sources={"eng": board})
    assert (agent.run_sync().outcome, model.requests) == ("quiet", [])
    board.post(3)
    board.post(4, text="lunch!")
    assert "Read eng (2 items). Left out: 1 by your rules." in agent.run_sync().text
    assert states() == {"Item 1": "ignored", "Item 2": "ignored", "Item 3": "reported", "Item 4": "ignored"}


def test_an_oversized_item_is_cut_with_a_mark(digest, board, model, database_url):
    board.post(1, text="x" * 2_000_000)
    assert digest().run_sync().outcome == "done"
    assert model.seen[0].items[0]["text"].startswith("x" * 3000 + " [… cut:")
    assert inbox_of(database_url)["Item 1"].data["text"].endswith("[… cut: 1,950,000 more characters]")


def test_an_unparsable_item_is_parked_and_named_and_the_others_go_on(digest, board, states):
    board.log.extend([Unparsable("mail-7", "it has no headers"), Item(id="mail-8", text=None)])
    board.post(1)
    agent = digest()
    run = agent.run_sync()
    assert run.outcome == "partial"
    assert "Could not make sense of 2 items in eng, now parked: “mail-7” (it has no headers), “mail-8”" in run.text
    assert states() == {"mail-7": "parked", "mail-8": "parked", "Item 1": "reported"}
    assert agent.run_sync().outcome == "idle"


def test_odd_dates_and_broken_characters_stop_nothing(digest, board, states):
    board.post(1, at=datetime.max.replace(tzinfo=UTC))
    board.post(2, at=datetime.min.replace(tzinfo=UTC))
    board.post(3, text="nul \x00 and half \ud83d", details={"note": "half \ud83d"})
    assert digest(timezone="Europe/Prague").run_sync().outcome == "done"
    assert set(states().values()) == {"reported"}


def test_items_of_a_source_that_is_down_wait_for_it_unpaid(digest, board, model):
    board.post(1)
    model.fail("401")
    agent = digest()
    agent.run_sync()
    board.faults["read"] = Unreadable("HTTP 503", "unreachable")
    assert agent.run_sync().model_calls == 0
    board.faults.clear()
    assert "Item 1" in agent.run_sync().text
