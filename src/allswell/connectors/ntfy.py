"""Push notifications through an ntfy server."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import Field

from allswell import network
from allswell.connectors.layout import PLAIN, split, utf8_size
from allswell.errors import AllswellError, NotSent, Unreadable, describe
from allswell.protocols.context import Context, Finding
from allswell.protocols.destination import Destination, Found, Message, Parcel, WhenUnclear
from allswell.protocols.settings import Duration, Secret, Url
from allswell.text import Json, fingerprint, shorten

if TYPE_CHECKING:
    import httpx2

# At 4,096 bytes ntfy refuses a message, or turns it into an attachment.
PART_BYTES = 4000
TITLE_LENGTH = 120


class NtfyDestination(Destination):
    """Publishes each message to an ntfy topic."""

    when_unclear: ClassVar[WhenUnclear] = "look_up"

    topic: str = Field(
        pattern=r"^[-_A-Za-z0-9]{1,64}$", description="On an open server, anyone who knows the topic can read it."
    )
    base_url: Url = Field("https://ntfy.sh", description="The server.")
    token: Secret | None = Field(None, description="An access token, for a protected topic.")
    timeout: Duration = Field(timedelta(seconds=30), description="How long to wait for the server.")

    def recipient(self, origin: Json | None) -> str:
        return f"the ntfy topic {self.topic} at {urlsplit(self.base_url).netloc.rpartition('@')[2]}"

    def urls(self) -> Sequence[str]:
        return (self.base_url,)

    def render(self, message: Message) -> Sequence[Json]:
        title = shorten(message.title, TITLE_LENGTH)
        lines = PLAIN.lines(replace(message, title="") if title == message.title else message)
        # Sized as JSON, since the request has a limit of its own. ntfy would publish no text as "triggered".
        parts = split(lines, PART_BYTES, lambda text: utf8_size(json.dumps(text, ensure_ascii=False)) - 2)
        parts = parts or [title or "…"]
        return [
            {"title": title if len(parts) == 1 else f"{title} ({number}/{len(parts)})".lstrip(), "text": part}
            for number, part in enumerate(parts, 1)
        ]

    async def send(self, context: Context, parcel: Parcel) -> Json:
        # As JSON, so that no outside text is in a header. Apps show one notification for one sequence id.
        title, text = parcel.payload["title"], parcel.payload["text"]
        body = {"topic": self.topic, "title": title, "message": text, "sequence_id": parcel.key}
        response = await network.write(context.http, "POST", self._url(""), json=body, **self._options())
        if 300 <= response.status_code < 500:
            raise NotSent(_refusal(response), retry_after=network.retry_after(response))
        reply = _object(response.content)
        if response.status_code != 200 or reply.get("event") != "message" or not reply.get("id"):
            raise AllswellError(f"ntfy answered {response.status_code} without confirming the message")
        return {"id": reply["id"]}

    async def find(self, context: Context, parcel: Parcel) -> Found | None:
        """It can confirm a message but never rule one out, so nothing is resent without a person."""
        response = await self._get(context, f"{self.topic}/json?poll=1&since=all")
        for found in map(_object, response.content.splitlines()):
            if found.get("event") == "message" and found.get("sequence_id") == parcel.key:
                words = [found.get("title", ""), found.get("message", "").strip()]
                same = words == [parcel.payload["title"], parcel.payload["text"].strip()]
                return Found(parcel.hash if same else fingerprint(words), {"id": found.get("id")})
        raise Unreadable("it is not in ntfy's cache, which forgets; look on a subscribed device", "missing")

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        try:
            if not _object((await self._get(context, "v1/health")).content).get("healthy"):
                raise Unreadable("the server is not a healthy ntfy")
        except Unreadable as error:
            return [Finding("fail", describe(error), "check `base_url` and `token`")]
        try:
            await self._get(context, f"{self.topic}/auth")
        except Unreadable as error:
            if error.cause == "access":
                return [Finding("warn", "the topic cannot be read", "set `token`, unless it may only be written to")]
            return [Finding("fail", describe(error), "check `token`")]
        return [Finding("ok", "ntfy answers and the topic can be read; only a message can show that it takes writes")]

    async def _get(self, context: Context, path: str) -> httpx2.Response:
        response = await network.read(context.http, "GET", self._url(path), **self._options())
        if response.status_code != 200:
            raise Unreadable(_refusal(response), network.cause_of(response.status_code))
        return response

    def _url(self, path: str) -> str:
        return f"{self.base_url.rstrip('/')}/{path}"

    def _options(self) -> Json:
        headers = {"authorization": f"Bearer {self.token.get_secret_value()}".encode()} if self.token else {}
        return {"headers": headers, "timeout": self.timeout.total_seconds()}


def _object(content: bytes) -> Json:
    try:
        value: Any = json.loads(content)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _refusal(response: httpx2.Response) -> str:
    status = response.status_code
    said = f"ntfy answered {status} {shorten(str(_object(response.content).get('error', '')), 200)}".rstrip()
    if status in (401, 403):
        return f"{said}; set a token with access to the topic"
    return f"{said}; check base_url" if status in (404, 405) or 300 <= status < 400 else said
