"""The built-ins keep the contract that outside connectors are asked to keep.

Telegram's check is beside its test server. The webhook source is left out: it is pushed to, not read.
"""

import contextlib
import html
import io
import json
import os
import sqlite3
import subprocess
import sys
import uuid

import httpx2
import pytest

from allswell import registry
from allswell.testing.contract import check_destination, check_source
from allswell.testing.github import GitHubServer
from allswell.testing.server import HttpReply, HttpServer
from allswell.testing.slack import SlackServer

pytestmark = pytest.mark.anyio


def source(type, **settings):
    return registry.find("sources", type)(**settings)


def destination(type, **settings):
    return registry.find("destinations", type)(**settings)


def moving(path):
    """Breaks a source by taking its file or folder away."""
    away = path.with_name("away")
    return {"disrupt": lambda: path.rename(away), "mend": lambda: away.rename(path), "home": path.parent}


def failing(server, kind):
    return {"disrupt": lambda: server.fail(kind, times=None), "mend": server.heal}


def stopping(server):
    return {"refuse": server.stop, "mend": server.start, "lose_reply": lambda: server.fail("reset_after")}


async def test_feed():
    entries = []
    with HttpServer(lambda _: HttpReply(f'<rss version="2.0"><channel>{"".join(entries)}</channel></rss>')) as server:
        await check_source(
            source("feed", url=server.url),
            add=lambda text: entries.insert(0, f"<item><title>{html.escape(text)}</title></item>"),
            **failing(server, "html"),
        )


async def test_calendar(tmp_path, clock):
    events = []

    def add(text):
        events.append(f"BEGIN:VEVENT\nUID:{len(events)}\nSUMMARY:{text}\nDTSTART:20270104T120000Z\nEND:VEVENT\n")
        (tmp_path / "due.ics").write_text(f"BEGIN:VCALENDAR\n{''.join(events)}END:VCALENDAR\n")

    await check_source(source("calendar", path="due.ics"), add=add, many=3, clock=clock, **moving(tmp_path / "due.ics"))


async def test_folder(tmp_path):
    (tmp_path / "notes").mkdir()

    def add(text):
        file = tmp_path / "notes" / f"{uuid.uuid4().hex}.txt"
        file.write_text(text)
        os.utime(file, (file.stat().st_mtime - 3600,) * 2)

    await check_source(source("folder", path="notes"), add=add, **moving(tmp_path / "notes"))


async def test_git(tmp_path):
    def git(*arguments):
        person = ["-c", "user.name=Lee", "-c", "user.email=lee@example.com"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", *person, *arguments], cwd=tmp_path, env=env, check=True, capture_output=True)

    git("init", "code")
    await check_source(
        source("git", path="code"),
        add=lambda text: git("-C", "code", "commit", "--allow-empty", "-m", text),
        many=3,
        **moving(tmp_path / "code"),
    )


async def test_sql(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as database:
        database.executescript("pragma synchronous = off; create table notes (id integer primary key, title text)")
        await check_source(
            source("sql", url="sqlite:///app.db", query="select * from notes"),
            add=lambda text: database.execute("insert into notes (title) values (?)", [text]),
            **moving(tmp_path / "app.db"),
        )


async def test_python(tmp_path):
    file, records = tmp_path / "notes.json", []

    def add(text):
        records.append({"id": len(records), "title": text})
        file.write_text(json.dumps(records))

    await check_source(source("python", function=lambda: json.loads(file.read_text())), add=add, **moving(file))


@pytest.mark.slow
async def test_mcp(old_mcp):
    records = []

    def publish(*texts):
        records.extend({"id": len(records), "title": text} for text in texts)
        return old_mcp(tools={"notes": {"result": {"content": [{"type": "text", "text": json.dumps(records)}]}}})

    notes = source("mcp", server=publish(), tool="notes")
    await check_source(notes, add=publish, disrupt=lambda: old_mcp(tools={}), mend=publish)


async def test_imap(dovecot):
    await check_source(
        source("imap", **dovecot.settings()),
        add=lambda text: dovecot.add(subject=text),
        disrupt=dovecot.stop,
        mend=dovecot.start,
    )


async def test_slack_source(clock):
    with SlackServer(clock) as slack:
        slack.page_size = 15
        slack.add_user("Sam")
        channel = slack.add_channel("eng")

        def add(text):
            slack.add_message(channel, text)
            clock.advance(seconds=1)

        eng = source("slack", channel=channel, token=slack.token, base_url=slack.base_url)
        await check_source(eng, add=add, clock=clock, **failing(slack, "invalid_auth"))


async def test_github(clock):
    with GitHubServer(clock) as github:
        github.page_size = 10
        await check_source(
            source("github", repo="acme/api", base_url=github.base_url),
            add=lambda text: github.issue("acme/api", text),
            clock=clock,
            **failing(github, "bad_credentials"),
        )


@pytest.mark.slow
async def test_gitea(gitea):
    repo = gitea.repo()
    await check_source(
        source("gitea", repo=repo, base_url=gitea.base_url),
        add=lambda text: gitea.issue(repo, text),
        disrupt=lambda: gitea.api("PATCH", f"/repos/{repo}", private=True),
        mend=lambda: gitea.api("PATCH", f"/repos/{repo}", private=False),
        many=3,
    )


async def test_file(tmp_path, clock):
    out, away = tmp_path / "out", tmp_path / "away"

    def received():
        clock.advance(seconds=1)  # Names sort by the second.
        return [file.read_text() for file in sorted(out.iterdir())]

    await check_destination(
        destination("file", path="out"),
        received=received,
        refuse=lambda: (out.rename(away), out.touch()),
        mend=lambda: (out.unlink(), away.rename(out)),
        forbidden=["<b>", "[a](http"],
        home=tmp_path,
        clock=clock,
    )


async def test_stdout(monkeypatch):
    stream = io.StringIO()
    monkeypatch.setattr(sys, "stdout", stream)
    await check_destination(
        destination("stdout"),
        received=lambda: stream.getvalue().splitlines(),
        refuse=lambda: monkeypatch.setattr(sys, "stdout", None),
        mend=lambda: monkeypatch.setattr(sys, "stdout", stream),
    )


async def test_ntfy(ntfy):
    with httpx2.Client(base_url=ntfy.url, trust_env=False) as client:

        def relay(request):
            reply = client.request(request.method, request.path, params=request.query, content=request.body)
            return HttpReply(reply.content, reply.status_code)

        with HttpServer(relay) as proxy:
            out = destination("ntfy", topic=ntfy.topic(), base_url=proxy.url)
            await check_destination(
                out,
                received=lambda: [f"{found.get('title')}\n{found['message']}" for found in ntfy.messages(out.topic)],
                **stopping(proxy),
            )


@pytest.mark.parametrize("drops_repeats", [False, True])
async def test_webhook(drops_repeats):
    with HttpServer() as server:

        def received():
            requests = {r.headers["webhook-id"] if drops_repeats else id(r): r for r in server.requests}
            return [request.json()["data"]["text"] for request in requests.values()]

        out = destination("webhook", url=server.url, secret="Y29udHJhY3Qtc2VjcmV0", drops_repeats=drops_repeats)
        await check_destination(out, received=received, **stopping(server))


async def test_slack_destination(clock):
    with SlackServer(clock) as slack:
        await check_destination(
            destination("slack", channel=slack.add_channel("digest"), token=slack.token, base_url=slack.base_url),
            received=lambda: [post["text"] for post in slack.posts],
            refuse=slack.stop,
            mend=slack.start,
            lose_reply=lambda: slack.fail("reset_after", on="postMessage"),
            forbidden=["<!channel>", "<@U123>"],
            clock=clock,
        )


async def test_smtp(smtp):
    await check_destination(
        destination("smtp", **smtp.settings()),
        received=lambda: [f"{mail.subject}\n{mail.text}" for mail in smtp.received],
        refuse=lambda: smtp.faults.update(MAIL="451 Try later"),
        lose_reply=lambda: smtp.faults.update(STORED="drop"),
        mend=smtp.faults.clear,
    )
