"""The support example under the real `allswell serve`, decided on in Chromium and counted in Slack."""

import contextlib
import re
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest

from allswell.testing import ModelServer, SlackServer
from support.commands import ALLSWELL, run_command
from support.console import TOKEN, chromium
from support.programs import ROOT, free_port, running, wait_until

EDITED = "Hi Ben, yes.\nSend the new address by noon, and it ships today. Děkujeme!"


@pytest.mark.slow
def test_after_a_restart_exactly_the_approved_and_the_edited_reply_go_out(home, monkeypatch):
    set_up = runpy.run_path(str(ROOT / "examples/support/demo.py"))["set_up"]
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as browser:
        slack, model = stack.enter_context(SlackServer()), stack.enter_context(ModelServer())
        variables = set_up(home, slack, model) | {"ALLSWELL_TOKEN": TOKEN}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        # This clock is the real one, and a beat that fell between the kill and the restart would add runs of its own.
        (home / "support.md").write_text((home / "support.md").read_text().replace("every: 5m", "every: 30d"))
        port = free_port()
        serve = [*ALLSWELL, "serve", "--port", str(port)]

        def outcomes():
            return [run["outcome"] for run in run_command("runs", "--json").json]

        def replies():
            return [
                (slack.message("#help", p["thread_ts"])["user"], p["text"]) for p in slack.posts if "thread_ts" in p
            ]

        with running(serve, port) as night:
            page = browser.enter_context(chromium()).new_page()
            complaints, addresses = [], []
            page.on("console", lambda message: complaints.append(message.text))
            page.on("request", lambda request: addresses.append(request.url))
            wait_until(lambda: "awaiting_approval" in outcomes(), "the drafts")
            page.goto(f"http://127.0.0.1:{port}/sign-in?token={TOKEN}")
            assert page.url == f"http://127.0.0.1:{port}/"
            assert "3 things need you" in page.locator("h1").inner_text()
            page.get_by_role("link", name="Review").click()
            page.wait_for_url("**/approvals")
            night.kill()
        assert replies() == []

        with running(serve, port):
            # The first decision is made on the page that the dead process rendered, and by keyboard.
            ann, ben, cleo = (
                page.get_by_role("article").filter(has_text=name) for name in ("Novak", "Okafor", "Marsh")
            )
            shown = ann.locator(".letter").inner_text()
            ann.get_by_role("link").last.focus()
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            page.get_by_role("status").get_by_text("Approved").wait_for()

            page.set_viewport_size({"width": 360, "height": 740})
            ben.get_by_text("Edit", exact=True).click()
            ben.get_by_role("textbox").fill(EDITED)
            assert ben.get_by_role("button", name="Approve", exact=True).count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            ben.get_by_role("button", name="Approve as edited").click()
            cleo.get_by_text("Reject", exact=True).click()
            cleo.get_by_role("textbox").fill("Nothing is free.")
            page.keyboard.press("Enter")
            page.get_by_role("heading", name="Nothing waits for you.").wait_for()

            wait_until(lambda: "done" in outcomes() and {"done", "idle"} >= set(outcomes()), "the run to end")
            page.get_by_role("link", name="Overview").click()
            assert "all’s well" in page.locator("h1").inner_text()
            assert "serve" in page.get_by_role("table").inner_text()

        browser.close()
        assert run_command("tick").code == 0
        assert "order 4471" in shown
        assert sorted(replies()) == [("U101", shown), ("U102", EDITED)]
        # The icon is fetched late and the page refreshes itself, so either may find the server dead, or see it die.
        server_died = "net::ERR_(CONNECTION_|SOCKET_|CONTENT_LENGTH_MISMATCH|EMPTY_RESPONSE)|Failed to fetch"
        assert [each for each in complaints if not re.search(server_died, each)] == []
        assert all(address.startswith(f"http://127.0.0.1:{port}/") for address in addresses)


@pytest.mark.slow
def test_on_a_phone_a_decision_keeps_the_place_and_what_was_typed(stranger, desk):
    desk.draft(count=8)
    with chromium() as browser:

        def signed_in(**options):
            page = browser.new_context(viewport={"width": 360, "height": 740}, **options).new_page()
            page.goto(f"{stranger.url}/sign-in?token={TOKEN}&next=/approvals")
            return page, page.get_by_role("article")

        def is_next(page, card):
            page.locator(f"[id='{card.get_attribute('id')}']:focus").wait_for()
            return 0 <= card.bounding_box()["y"] < 370

        page, cards = signed_in()
        cards.nth(6).get_by_text("Edit", exact=True).click()
        cards.nth(6).get_by_role("textbox").fill("half typed")
        cards.nth(3).get_by_role("button", name="Approve", exact=True).dblclick()
        cards.nth(3).get_by_text("not yet confirmed").wait_for()
        assert is_next(page, cards.nth(4)) and len(desk.agent.approvals()) == 7
        with ThreadPoolExecutor() as elsewhere:  # Playwright has this thread's event loop.
            elsewhere.submit(desk.agent.tick_sync).result()
        cards.nth(3).get_by_text("delivered").wait_for()
        assert cards.nth(6).get_by_role("textbox").input_value() == "half typed"

        page.context.clear_cookies()
        page.get_by_role("alert").get_by_text("You are signed out").wait_for()
        page.goto(f"{stranger.url}/sign-in?token={TOKEN}&next=/approvals")
        assert cards.nth(5).get_by_role("textbox").input_value() == "half typed"

        page, cards = signed_in(java_script_enabled=False)
        cards.nth(3).get_by_role("button", name="Approve", exact=True).press("Enter")
        page.wait_for_url("**focus=*")
        assert is_next(page, cards.nth(4)) and len(desk.agent.approvals()) == 6
