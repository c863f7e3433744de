"""Hears the Approve and Reject buttons over Socket Mode, which needs no public address."""

from __future__ import annotations

import asyncio
import importlib.util
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from allswell.connectors.slack import markup
from allswell.connectors.slack.api import Api, failure
from allswell.errors import Unreadable, UsageError, describe
from allswell.protocols.context import Context, Finding
from allswell.text import Json, plain, shorten
from allswell.threads import in_thread

if TYPE_CHECKING:
    from slack_sdk.socket_mode import SocketModeClient
    from slack_sdk.socket_mode.client import BaseSocketModeClient
    from slack_sdk.socket_mode.request import SocketModeRequest

    from allswell.connectors.slack.destination import SlackDestination

Decide = Callable[[str, str, bool, str], Awaitable[str]]

_INSTALL = "pip install 'allswell[slack]'"
_LONGEST_PAUSE = 60
log = logging.getLogger(__name__)


async def listen(destination: SlackDestination, context: Context, decide: Decide) -> None:
    """Until cancelled, pass each approver's click to `decide(id, hash, approve, who)` and show what it returns.

    Outages are waited out. Raises `Unreadable` if Slack refuses the app token, and `UsageError` without `slack_sdk`.
    """
    if not importlib.util.find_spec("slack_sdk"):
        raise UsageError(f"Slack buttons need the slack extra: {_INSTALL}")
    clicks: asyncio.Queue[Json] = asyncio.Queue()
    lost = asyncio.Event()
    client = _client(clicks, lost)

    async def answer_clicks() -> None:
        # A decision may carry a whole run on, and the next click should not wait for that.
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(_answer(destination, context, decide, await clicks.get()))

    answering = asyncio.create_task(answer_clicks())
    try:
        await _stay_connected(destination, context, client, lost)
    finally:
        answering.cancel()
        await asyncio.gather(answering, in_thread(client.close), return_exceptions=True)


async def diagnose(destination: SlackDestination, context: Context) -> Finding:
    if not importlib.util.find_spec("slack_sdk"):
        return Finding("fail", "buttons need the slack extra", _INSTALL)
    try:
        await _socket_url(destination, context)
    except Unreadable as error:
        return failure("app_token", error)
    return Finding("ok", "app_token is valid; buttons work while `allswell serve` runs")


def _client(clicks: asyncio.Queue[Json], lost: asyncio.Event) -> SocketModeClient:
    from slack_sdk.socket_mode import SocketModeClient

    loop = asyncio.get_running_loop()

    class Client(SocketModeClient):
        # Left to itself it would go around the agent's HTTP client, and retry a revoked token for ever.
        def connect_to_new_endpoint(self, force: bool = False) -> None:
            loop.call_soon_threadsafe(lost.set)

    def receive(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
        client.send_socket_mode_response({"envelope_id": request.envelope_id})
        if request.type == "interactive" and request.payload.get("type") == "block_actions":
            loop.call_soon_threadsafe(clicks.put_nowait, request.payload)

    # It is handed each URL, so it needs no token. One worker keeps clicks in their order.
    client = Client(app_token="", concurrency=1)
    client.socket_mode_request_listeners.append(receive)
    return client


async def _stay_connected(
    destination: SlackDestination, context: Context, client: SocketModeClient, lost: asyncio.Event
) -> None:
    pause = 1
    while True:
        lost.clear()
        try:
            client.wss_uri = await _socket_url(destination, context)
        except Unreadable as error:
            if not error.passing:
                raise
            log.warning("Slack buttons are offline: %s", describe(error))
        else:
            await in_thread(client.connect)
            if client.is_connected():
                await lost.wait()
                pause = 1
        await context.clock.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


async def _socket_url(destination: SlackDestination, context: Context) -> str:
    if not destination.app_token:
        raise UsageError("Slack buttons need app_token and approvers")
    api = Api(destination.model_copy(update={"token": destination.app_token}), context)
    url = str((await api.read("apps.connections.open")).get("url"))
    host, api_host = urlsplit(url).hostname or "", urlsplit(destination.base_url).hostname
    if host != api_host and not host.endswith((f".{api_host}", ".slack.com")):
        raise Unreadable("the socket that was offered is on neither Slack's host nor base_url's", "access")
    return url


async def _answer(destination: SlackDestination, context: Context, decide: Decide, click: Json) -> None:
    try:
        action = click["actions"][0]
        if action["action_id"] in ("approve", "reject") and action["block_id"].startswith("allswell-"):
            await _decide(destination, context, decide, click, action)
    except Exception as error:  # One click must not end the listening.
        log.warning("A click in Slack could not be answered: %s", describe(error))


async def _decide(destination: SlackDestination, context: Context, decide: Decide, click: Json, action: Json) -> None:
    api, user, channel = Api(destination, context), click["user"], click["channel"]["id"]

    async def whisper(text: str) -> None:
        await api.write("chat.postEphemeral", {"channel": channel, "user": user["id"], "text": text, "parse": "none"})

    if user["id"] not in destination.approvers:
        await whisper("You are not among this agent's approvers, so nothing was decided.")
        return
    approval, _, digest = action["value"].rpartition(" ")
    who = f"{user['username']} (Slack {user['id']})" if user.get("username") else f"Slack {user['id']}"
    try:
        sentence = _shown(await decide(approval, digest, action["action_id"] == "approve", who))
    except Exception as error:  # The buttons stay, for another try.
        await whisper(_shown(f"That failed: {describe(error)}"))
        raise
    result = {"type": "context", "elements": [markup.mrkdwn(sentence)]}
    try:
        post = click["message"]
        blocks = [result if block.get("block_id") == action["block_id"] else block for block in post["blocks"]]
        update = {"channel": channel, "ts": post["ts"], "text": post["text"], "blocks": blocks, "parse": "none"}
        await api.write("chat.update", update)
    except Exception:  # The decision stands, so the approver must hear of it some other way.
        await whisper(sentence)


def _shown(sentence: str) -> str:
    return markup.escape(shorten(plain(sentence), 500))
