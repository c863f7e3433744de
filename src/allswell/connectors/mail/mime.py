"""The bytes of a mail as headers, text and attachments."""

from __future__ import annotations

import codecs
import itertools
import mimetypes
from dataclasses import dataclass
from email import errors, message_from_bytes, policy
from email.message import Message
from email.utils import getaddresses
from typing import Any

from allswell.errors import AllswellError
from allswell.html import html_to_text
from allswell.text import one_line, shorten

MAX_BYTES = 40_000_000
MAX_LINES = 1_000_000
MAX_PARTS = 1000
MAX_DEPTH = 30
MAX_TAGS = 500_000
# The library's header parsers are quadratic, so longer values are cut.
_LONGEST_HEADER = 20_000
_LONGEST_PHRASE = 2000
# A plain part this short may only say "open this in a client that shows HTML".
_STUB = 200

# Mail programs name these charsets and send their supersets. Punycode is no charset, and is quadratic.
_CHARSETS = {"ascii": "utf-8", "iso8859-1": "cp1252", "gb2312": "gb18030", "euc_kr": "cp949", "shift_jis": "cp932"}
_CHARSETS |= {"punycode": "utf-8"}
_LABELS = {"windows-874": "cp874", "iso-8859-8-i": "iso-8859-8", "windows-31j": "cp932"}


class BadMail(AllswellError):
    """Says why the bytes cannot be read as a mail."""


@dataclass(frozen=True)
class Attachment:
    type: str
    part: Message

    def content(self) -> bytes:
        return _content(self.part)

    def text(self) -> str:
        return _text(self.part)


class Mail:
    def __init__(self, message: Message) -> None:
        self.message = message
        self.attachments: dict[str, Attachment] = {}
        self._tags = 0
        self.text = self._read(message)

    @classmethod
    def parse(cls, raw: bytes) -> Mail:
        if raw.count(b"\n") + raw.count(b"\r") - raw.count(b"\r\n") > MAX_LINES:
            raise BadMail(f"it has over {MAX_LINES:,} lines")
        message = message_from_bytes(raw.removeprefix(codecs.BOM_UTF8).lstrip(), _Part, policy=_POLICY)
        if not any(name in message for name in ("from", "to", "subject", "date", "message-id")):
            raise BadMail("it does not start with mail headers, so it is not a mail in its original form (.eml)")
        return cls(message)

    def header(self, name: str) -> str:
        """As it was sent, encoded words included."""
        return str(self.message.get(name, ""))

    @property
    def subject(self) -> str:
        return _words(self.header("subject"))

    def people(self, name: str) -> list[tuple[str, str]]:
        """Names are decoded after the list is split, so that an encoded name cannot pass for an address."""
        listed = getaddresses([", ".join(self.message.get_all(name, []))[:_LONGEST_HEADER]])
        return [(_words(person), address) for person, address in listed if address]

    @property
    def ends_early(self) -> bool:
        return any(isinstance(defect, errors.CloseBoundaryNotFoundDefect) for defect in self.message.defects)

    def _read(self, part: Message) -> str:
        """The text of a part. What is not text is listed as an attachment."""
        kind = part.get_content_type()
        if part.get_content_maintype() == "multipart" and part.is_multipart():
            texts = [text for child in children(part) if (text := self._read(child))]
            return _best(texts) if kind == "multipart/alternative" else "\n\n".join(texts)
        if kind == "message/delivery-status":
            return "\n".join(f"{name}: {value}" for block in children(part) for name, value in block.items())
        name = shorten(_words(part.get_filename() or ""), 200)
        is_body = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
        if is_body and not name and part.get_content_disposition() != "attachment":
            return self._html(_text(part)) if kind == "text/html" else _text(part)
        self._attach(name or f"attachment{mimetypes.guess_extension(kind) or ''}", Attachment(kind, part))
        return ""

    def _html(self, markup: str) -> str:
        self._tags += markup.count("<")
        if self._tags > MAX_TAGS:
            raise BadMail(f"it has over {MAX_TAGS:,} HTML tags")
        return html_to_text(markup)

    def _attach(self, name: str, attachment: Attachment) -> None:
        names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        self.attachments[next(free for free in names if free not in self.attachments)] = attachment


def children(part: Message) -> list[Message]:
    payload = part.get_payload()
    return [child for child in payload if isinstance(child, Message)] if isinstance(payload, list) else []


def _best(alternatives: list[str]) -> str:
    """The first is the plain one, and the cheapest to read."""
    first, longest = next(iter(alternatives), ""), max(alternatives, key=len, default="")
    return longest if len(first) < _STUB and len(longest) > 5 * len(first) else first


def _content(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _text(part: Message) -> str:
    label = part.get_content_charset("utf-8")
    try:
        charset = codecs.lookup(_LABELS.get(label, label)).name
        text = _content(part).decode(_CHARSETS.get(charset, charset), "replace")
    except (LookupError, ValueError):  # Labels such as `unknown-8bit`.
        text = _content(part).decode(errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()


def _words(header: str) -> str:
    return one_line(str(policy.default.header_factory("subject", header[:_LONGEST_PHRASE])))


class _Headers(policy.Compat32):
    """Headers stay strings: the modern policy raises on many that real senders write."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        limit = _LONGEST_PHRASE if name.lower().startswith("content-") else _LONGEST_HEADER
        return one_line(value[:limit].encode(errors="surrogateescape").decode(errors="replace"))


_POLICY = _Headers()


class _Part(Message):
    """Stops the parser at the limits, before it has done the work."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.depth = 0
        self.count = itertools.count(1)

    def attach(self, payload: Any) -> None:
        payload.depth, payload.count = self.depth + 1, self.count
        if payload.depth > MAX_DEPTH or next(self.count) > MAX_PARTS:
            raise BadMail(f"it has over {MAX_PARTS:,} parts, or parts nested over {MAX_DEPTH} deep")
        super().attach(payload)
