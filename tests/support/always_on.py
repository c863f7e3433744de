"""Agent files for tests of the runners, and what their receiver got."""

import asyncio
from unittest import mock

from allswell.errors import StoreError
from allswell.store import runs
from support.commands import write_agent

SIGNING_SECRET = "whsec_c2lnbmluZy1rZXktb2YtdGhlLXJlY2VpdmVy"
HOOK_SECRET = "whsec_aG9vay1zZWNyZXQtb2YtdGhlLXNlbmRlcg=="
HOOK = {"events": {"type": "webhook", "secret": HOOK_SECRET}}
BEARER = {"authorization": f"Bearer {HOOK_SECRET}"}


def agent_file(home, receiver, name, **keys):
    """By default it reads a folder of its own name and posts plain editions to the receiver."""
    (home / name).mkdir(exist_ok=True)
    (home / ".env").write_text(f"SIGNING_SECRET={SIGNING_SECRET}\n")
    destination = {"type": "webhook", "url": f"{receiver.url}/{name}", "secret": "$SIGNING_SECRET"}
    defaults = {"model": "none", "sources": {"notes": {"type": "folder", "path": name}}, "deliver": {"me": destination}}
    return write_agent(home, name, **defaults | keys)


def received(receiver, name, kind="edition"):
    bodies = [request.json()["data"] for request in receiver.requests if request.path == f"/{name}"]
    return [body["text"] for body in bodies if body["kind"] == kind]


def history(runtime, agent=None):
    """Oldest first."""
    with runtime.database.read() as tx:
        return runs.latest(tx, agent, 100_000)[::-1]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def finished(*names):
    """The embedded runner names each task after its agent."""
    await until(lambda: not any(task.get_name() in names for task in asyncio.all_tasks()))


def outage(runtime):
    """Within the block, no transaction begins."""
    away = mock.Mock(side_effect=StoreError("the database is away"))
    return mock.patch.multiple(runtime.database, read=away, write=away)
