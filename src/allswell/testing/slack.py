"""A Slack workspace on loopback, written from Slack's documentation."""

import json
import re
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any
from urllib.parse import parse_qsl

from allswell.clock import Clock
from allswell.testing.server import HttpReply, HttpRequest, HttpServer
from allswell.testing.slack_socket import SocketMode
from allswell.text import Json

_SCOPES = "channels:history channels:read groups:history groups:read im:history im:read im:write users:read chat:write"
_KINDS = {"public_channel": "channels", "private_channel": "groups", "im": "im"}


class _Refusal(Exception):
    def __init__(self, code: str, **more: str) -> None:
        self.reply = {"ok": False, "error": code, **more}


@dataclass
class _Channel:
    id: str
    name: str
    kind: str
    member: bool = True
    messages: dict[str, Json] = field(default_factory=dict)


class SlackServer(HttpServer):
    """Any `xoxb-` token is the one app; `xoxb-other...` is a second, and `xapp-` is an app-level token.

    Beyond the usual kinds, `fail` takes any Slack error code, `"429"`, and `"no_ts"` (or `"no_ts_after"`).
    Channels are named by id or `#name`.
    """

    token = "xoxb-test-0f3a9c"
    app_token = "xapp-test-7d21be"

    def __init__(self, clock: Clock | None = None) -> None:
        super().__init__()
        self.clock = clock or Clock()
        self.scopes = set(_SCOPES.split())
        self.page_size = 200
        self.retry_after = 1
        self.hidden_before: datetime | None = None
        """History before this is withheld, as on the free plan."""
        self.parent_on_every_page = True
        """Otherwise a thread's parent obeys the bounds and comes once. Slack does not say which it does."""
        self.legacy_bots = False
        """Posts have the subtype `bot_message` and no `user`."""
        self.posts: list[Json] = []
        """The arguments of each accepted `chat.postMessage`, with its `ts`."""
        self.whispers: list[Json] = []
        """The arguments of each `chat.postEphemeral`."""
        self._users: dict[str, str] = {}
        self._channels: dict[str, _Channel] = {}
        self._sockets: SocketMode | None = None

    @property
    def base_url(self) -> str:
        return f"{self.url}/api"

    def add_user(self, name: str, id: str = "") -> str:
        id = id or f"U{len(self._users) + 1:04}"
        self._users[id] = name
        return id

    def add_channel(self, name: str, id: str = "", *, private: bool = False, member: bool = True) -> str:
        id = id or f"C{len(self._channels) + 1:04}"
        self._channels[id] = _Channel(id, name.lstrip("#"), "private_channel" if private else "public_channel", member)
        return id

    def add_message(
        self, channel: str, text: str, *, user: str = "U0001", thread: str = "", at: datetime | None = None, **more: Any
    ) -> str:
        """Returns its `ts`. `thread` is a parent's `ts`; further keywords, such as `blocks`, become its fields."""
        with self._mutex:
            messages = self._named(channel).messages
            moment = self._ts(at or self.clock.now())
            while str(moment) in messages:
                moment += Decimal("0.000001")
            message = {"type": "message", "ts": str(moment), "text": text, **({"user": user} if user else {}), **more}
            if thread:
                parent = messages[thread]
                message |= {"thread_ts": parent.get("thread_ts", thread), "parent_user_id": parent.get("user")}
            messages[str(moment)] = message
            return str(moment)

    def message(self, channel: str, ts: str) -> Json:
        return self._named(channel).messages[ts]

    def edit(self, channel: str, ts: str, text: str) -> None:
        self.message(channel, ts).update(text=text, edited={"ts": str(self._ts(self.clock.now()))})

    def delete(self, channel: str, ts: str) -> None:
        with self._mutex:
            messages = self._named(channel).messages
            del messages[ts]
            if any(message.get("thread_ts") == ts for message in messages.values()):
                gone = {"subtype": "tombstone", "text": "This message was deleted.", "user": "USLACKBOT"}
                messages[ts] = {"type": "message", "ts": ts, **gone}

    def click(self, post: Json, button: str, user: str) -> None:
        """Press the button with this label on one of `posts`. Blocks until a Socket Mode client acknowledges."""
        (action,) = (
            {**element, "block_id": block["block_id"]}
            for block in post["blocks"]
            for element in block.get("elements", ())
            if element["type"] == "button" and element["text"]["text"] == button
        )
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": self._users.get(user, "")},
            "channel": {"id": post["channel"]},
            "container": {"message_ts": post["ts"]},
            "message": self.message(post["channel"], post["ts"]),
            "actions": [action],
        }
        self._socket_mode().deliver({"envelope_id": str(uuid.uuid4()), "type": "interactive", "payload": payload})

    def refresh_sockets(self) -> None:
        """Tell Socket Mode clients to reconnect, as Slack does every few hours."""
        self._socket_mode().dismiss()

    def stop(self) -> None:
        super().stop()
        if self._sockets:
            self._sockets.close()
            self._sockets = None

    def failure(self, kind: str, request: HttpRequest) -> HttpReply:
        if kind == "429":
            return HttpReply({"ok": False, "error": "ratelimited"}, 429, {"retry-after": str(self.retry_after)})
        if kind == "html" or kind.isdecimal():
            return super().failure(kind, request)
        return HttpReply({"ok": True} if kind == "no_ts" else {"ok": False, "error": kind})

    def answer(self, request: HttpRequest) -> HttpReply:
        is_json = "json" in request.headers.get("content-type", "") and request.body
        given = request.query | (request.json() if is_json else dict(parse_qsl(request.body.decode())))
        token = request.headers.get("authorization", "").removeprefix("Bearer ") or given.get("token", "")
        try:
            reply = {"ok": True, **self._call(request.path.removeprefix("/api/"), token, given)}
        except _Refusal as refusal:
            reply = refusal.reply
        return HttpReply(reply, headers={"x-oauth-scopes": ",".join(sorted(self.scopes))})

    def _call(self, method: str, token: str, given: Json) -> Json:
        _require(token, "not_authed")
        _require(token.startswith(("xoxb-", "xapp-")), "invalid_auth")
        _require(token.startswith("xapp-") == (method == "apps.connections.open"), "not_allowed_token_type")
        bot = "OTHER" if token.startswith("xoxb-other") else "APP"
        match method:
            case "auth.test":
                team = {"url": "https://acme.slack.com/", "team": "Acme", "team_id": "T0001"}
                return {**team, "user": "allswell", "user_id": f"U0{bot}", "bot_id": f"B0{bot}"}
            case "apps.connections.open":
                return {"url": self._socket_mode().url}
            case "users.info":
                self._need("users:read")
                _require(given.get("user") in self._users, "user_not_found")
                return {"user": {"id": given["user"], "profile": {"real_name": self._users[given["user"]]}}}
            case "conversations.list":
                kinds = given.get("types", "public_channel").split(",")
                self._need(*(f"{_KINDS.get(kind, kind)}:read" for kind in kinds))
                shown = [_about(each) for each in self._channels.values() if each.kind in kinds and _visible(each)]
                return self._page("channels", shown, given)
            case "conversations.info":
                return {"channel": _about(self._open(given, "read"))}
            case "conversations.open":
                self._need("im:write")
                return {"channel": {"id": self._direct(given.get("users", "")).id}}
            case "conversations.history" | "conversations.replies":
                return self._history(given, replies=method.endswith("replies"))
            case "chat.postMessage" | "chat.postEphemeral" | "chat.update":
                return self._chat(method, bot, given)
        raise _Refusal("unknown_method")

    def _history(self, given: Json, *, replies: bool) -> Json:
        channel = self._open(given, "history")
        _require(channel.member, "not_in_channel")
        oldest, latest = _bound(given, "oldest", "0"), _bound(given, "latest", "Infinity")
        ends = (oldest, latest) if _flag(given, "inclusive") else ()
        every = _with_threads(channel, _flag(given, "include_all_metadata"))
        rows = [row for row in every if oldest < Decimal(row["ts"]) < latest or Decimal(row["ts"]) in ends]
        if replies:
            ts = given.get("ts")
            _require(ts in channel.messages, "thread_not_found")
            parent = [row for row in every if row["ts"] == ts and self.parent_on_every_page]
            rows = [row for row in rows if ts in (row["ts"], row.get("thread_ts")) and row not in parent]
            page = self._page("messages", rows, given)
            return page | {"messages": parent + page["messages"]}
        rows = [r for r in rows if r.get("thread_ts", r["ts"]) == r["ts"] or r.get("subtype") == "thread_broadcast"]
        shown = [row for row in rows if not self.hidden_before or Decimal(row["ts"]) >= self._ts(self.hidden_before)]
        from_oldest = "oldest" in given and "latest" not in given
        page = self._page("messages", shown if from_oldest else shown[::-1], given)
        page["messages"].sort(key=lambda row: Decimal(row["ts"]), reverse=True)
        return page | ({"is_limited": True} if len(shown) < len(rows) and not page["has_more"] else {})

    def _page(self, name: str, rows: list[Json], given: Json) -> Json:
        keys = [f"next:{row.get('ts') or row['id']}" for row in rows]
        _require(not given.get("cursor") or given["cursor"] in keys, "invalid_cursor")
        start = keys.index(given["cursor"]) if given.get("cursor") else 0
        end = start + min(int(given.get("limit", 100)), self.page_size)
        cursor = keys[end] if end < len(rows) else ""
        return {name: rows[start:end], "has_more": bool(cursor), "response_metadata": {"next_cursor": cursor}}

    def _chat(self, method: str, bot: str, given: Json) -> Json:
        self._need("chat:write")
        target = given.get("channel", "")
        channel = self._direct(target) if target in self._users else self._named(target)
        _require(_visible(channel), "channel_not_found")
        _require(channel.member or "chat:write.public" in self.scopes, "not_in_channel")
        text, thread = given.get("text", ""), given.get("thread_ts", "")
        more = {key: _parsed(given[key]) for key in ("blocks", "metadata") if given.get(key)}
        blocks = more.get("blocks", ())
        _require(text or blocks, "no_text")
        _require(
            len(blocks) <= 50 and all(len(b.get("text", {}).get("text", "")) <= 3000 for b in blocks), "invalid_blocks"
        )
        if method == "chat.postEphemeral":
            self.whispers.append(given)
            return {"message_ts": str(self._ts(self.clock.now()))}
        if method == "chat.update":
            _require(given.get("ts") in channel.messages, "message_not_found")
            _require(len(text.encode()) <= 4000, "msg_too_long")
            channel.messages[given["ts"]].update(text=text, **more)
            return {"channel": channel.id, "ts": given["ts"]}
        _require(not thread or thread in channel.messages, "thread_not_found")
        reply: Json = {"channel": channel.id}
        if "metadata" in more and not re.fullmatch(r"[\w-]+", more["metadata"].get("event_type", "")):
            del more["metadata"]
            reply["warning"] = "invalid_metadata_format"
        more |= {"bot_id": f"B0{bot}"} | ({"subtype": "bot_message"} if self.legacy_bots else {})
        user = "" if self.legacy_bots else f"U0{bot}"
        # Slack splits a long text into several messages, and names only one.
        for start in range(0, 1 if blocks else len(text), 4000):
            ts = self.add_message(channel.id, text[start : start + 4000], user=user, thread=thread, **more)
        self.posts.append(given | {"channel": channel.id, "ts": ts})
        return reply | {"ts": ts, "message": channel.messages[ts]}

    def _named(self, name: str) -> _Channel:
        for channel in self._channels.values():
            if name in (channel.id, f"#{channel.name}"):
                return channel
        raise _Refusal("channel_not_found")

    def _open(self, given: Json, action: str) -> _Channel:
        channel = self._channels.get(given.get("channel", ""))
        if channel is None or not _visible(channel):
            raise _Refusal("channel_not_found")
        self._need(f"{_KINDS[channel.kind]}:{action}")
        return channel

    def _direct(self, user: str) -> _Channel:
        _require(user in self._users, "user_not_found")
        return self._channels.setdefault(f"D{user[1:]}", _Channel(f"D{user[1:]}", "", "im"))

    def _need(self, *scopes: str) -> None:
        if missing := sorted(set(scopes) - self.scopes):
            raise _Refusal("missing_scope", needed=",".join(missing), provided=",".join(sorted(self.scopes)))

    def _socket_mode(self) -> SocketMode:
        with self._mutex:
            self._sockets = self._sockets or SocketMode()
            return self._sockets

    @staticmethod
    def _ts(moment: datetime) -> Decimal:
        return Decimal(f"{moment.timestamp():.6f}")


def _require(condition: object, code: str) -> None:
    if not condition:
        raise _Refusal(code)


def _flag(given: Json, name: str) -> bool:
    return str(given.get(name)).lower() in ("1", "true")


def _parsed(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _bound(given: Json, name: str, default: str) -> Decimal:
    try:
        return Decimal(given.get(name, default))
    except InvalidOperation:
        raise _Refusal(f"invalid_ts_{name}") from None


def _visible(channel: _Channel) -> bool:
    return channel.member or channel.kind == "public_channel"


def _about(channel: _Channel) -> Json:
    private = channel.kind != "public_channel"
    return {"id": channel.id, "name": channel.name, "is_member": channel.member, "is_private": private}


def _with_threads(channel: _Channel, all_metadata: bool) -> list[Json]:
    """Oldest first, with each parent saying what is under it."""
    rows = {ts: dict(channel.messages[ts]) for ts in sorted(channel.messages, key=Decimal)}
    for ts, row in rows.items():
        if "metadata" in row and not all_metadata:
            row["metadata"] = {"event_type": row["metadata"]["event_type"]}
        if row.get("thread_ts", ts) != ts:
            parent = rows[row["thread_ts"]]
            users = list(dict.fromkeys([*parent.get("reply_users", ()), row.get("user") or row.get("bot_id")]))
            count = parent.get("reply_count", 0) + 1
            parent.update(thread_ts=parent["ts"], reply_count=count, latest_reply=ts, reply_users=users)
    return list(rows.values())
