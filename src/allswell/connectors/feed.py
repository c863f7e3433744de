"""RSS and Atom. Dates and order cannot be trusted, so the cursor is the set of entries already seen."""

from __future__ import annotations

import io
import re
from calendar import timegm
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

from pydantic import Field

from allswell import network
from allswell.errors import Unreadable
from allswell.html import html_to_text
from allswell.protocols.context import Context
from allswell.protocols.settings import Duration, Url
from allswell.protocols.source import Item, Reading, Source, Unparsable
from allswell.text import Json, fingerprint, is_link, one_line, shorten
from allswell.threads import in_thread

if TYPE_CHECKING:
    import httpx2

MAX_ENTRIES = 10_000
# Entries that have left the feed are remembered too, since caches and editors bring them back.
REMEMBERED = 1_000

_ROOT = re.compile(rb"<((?:\w{1,20}:)?(?:rss|feed|rdf))[\s>]", re.IGNORECASE)
_ENTRY = re.compile(rb"(?=<(?:\w{1,20}:)?(?:item|entry)[\s>])", re.IGNORECASE)
_CHARACTER = re.compile(rb"&#(?:[xX]([0-9a-fA-F]+)|([0-9]+));")
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?\w{1,32};)", re.DOTALL)
_VALIDATORS = {"etag": "if-none-match", "last-modified": "if-modified-since"}


class FeedSource(Source):
    """Reads the new entries of an RSS or Atom feed."""

    url: Url = Field(description="The feed's address. Only its host is ever shown, so it may hold a token.")
    timeout: Duration = Field(timedelta(seconds=30), description="How long to wait for the server.")

    def targets(self) -> Sequence[str]:
        return (public_name(self.url),)

    def urls(self) -> Sequence[str]:
        return (self.url,)

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        before = cursor or {"seen": {}, "held": 0, "ask": {}, "skip_before": since.isoformat()}
        response = await download(context, self.url, self.timeout, before["ask"])
        if response.status_code == 304:
            return Reading(cursor=before)
        return await in_thread(lambda: _compare(response, before, context.clock.now()))


def public_name(url: str) -> str:
    """Tells addresses apart without showing a token that may be in one."""
    return f"{urlsplit(url).hostname}~{fingerprint(url)[:6]}"


async def download(context: Context, url: str, timeout: timedelta, conditions: Json | None = None) -> httpx2.Response:
    """A document, or a 304 if there were `conditions`. Errors name only the host."""
    response = await network.read(
        context.http, "GET", url, headers=conditions, follow_redirects=True, timeout=timeout.total_seconds()
    )
    status = response.status_code
    if status == 200 or (status == 304 and conditions):
        return response
    cause = network.cause_of(status)
    fix = "; check the url" if cause in ("credentials", "access", "missing") else ""
    raise Unreadable(f"{response.url.host} answered {status}{fix}", cause)


@dataclass(frozen=True)
class _Entry:
    fields: Any
    name: str
    """Its id, or else its link. Either may be missing, or shared with other entries."""
    link: str
    date: datetime | None
    mark: str
    """A hash of its words, a dot, and a hash of its date."""


def _compare(response: httpx2.Response, before: Json, now: datetime) -> Reading:
    feed, whole = _parse(response)
    entries = _by_key(feed)
    seen: dict[str, str] = before["seen"]
    gone = {key: mark for key, mark in seen.items() if key not in entries}
    renamed = _renamed(entries, gone)
    skip_before = datetime.fromisoformat(before["skip_before"]) if "skip_before" in before else None
    base = str(response.url.copy_with(userinfo=b"", query=None))

    items: list[Item | Unparsable] = []
    marks: dict[str, str] = {}
    for key, entry in entries.items():
        marks[key] = seen.get(key, entry.mark)
        if entry.mark in renamed or (key in seen and not _edited(entry, seen[key])):
            continue
        marks[key] = entry.mark
        if not (skip_before and entry.date and entry.date < skip_before):
            items.append(_item(key, entry, base, now, edited=key in seen))
    items.reverse()  # Feeds mostly put the newest first.

    if not whole:
        # Without validators, so that the next read gets the document again.
        cursor = before | {"seen": dict(islice((marks | gone).items(), MAX_ENTRIES + REMEMBERED)), "ask": {}}
        return Reading(items, cursor, incomplete=Unreadable("the feed is cut off before its end", "bad_reply"))
    ask = {asks: response.headers.get(name, "") for name, asks in _VALIDATORS.items()}
    overlaps = any(key in seen or entry.mark in renamed for key, entry in entries.items())
    overflowed = before["held"] and entries and not overlaps
    return Reading(
        items,
        {
            "seen": marks | dict(islice(gone.items(), REMEMBERED)),
            "held": len(entries),
            "ask": {name: value for name, value in ask.items() if value and value.isascii()},
        },
        gap="every entry is new since the last read, so others may have come and gone unseen" if overflowed else "",
    )


def _renamed(entries: dict[str, _Entry], gone: dict[str, str]) -> set[str]:
    """The same words under another key are the same entry, unless an id of its own is all that could tell."""
    left, keys = set(gone.values()), entries.keys() | gone.keys()
    again = (entry for entry in entries.values() if entry.mark in left)
    return {entry.mark for entry in again if entry.date or entry.link or _key(entry.mark) in keys}


def _key(name: str) -> str:
    return fingerprint(name)[:16]


def _edited(entry: _Entry, mark: str) -> bool:
    """New words alone may be a comment counter, and a new date alone a feed that restamps everything."""
    (words, date), (old_words, old_date) = entry.mark.split("."), mark.split(".")
    return words != old_words and (date != old_date or entry.date is None)


def _parse(response: httpx2.Response) -> tuple[Any, bool]:
    """The feed, and whether it reaches its end."""
    from feedparser.encodings import convert_to_utf8

    data = convert_to_utf8({"content-type": response.headers.get("content-type", "")}, response.content.lstrip(), {})
    root = _ROOT.search(data)
    # Starting at the root leaves any DOCTYPE behind, so no entity is ever expanded or fetched.
    data = _CHARACTER.sub(_possible_character, data[root.start() :]) if root else b""
    data = _BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", data)  # Or "AT&T" would become "AT&T;".
    feed = _attempt(data) or _entry_by_entry(data)
    if not (root and feed and feed.get("version")):
        start = response.content[:2000].strip().lower()
        found = "a web page" if b"<html" in start else "something else" if start else "an empty reply"
        raise Unreadable(f"{response.url.host} sent {found}, not an RSS or Atom feed; check the url", "bad_reply")
    if len(feed.entries) > MAX_ENTRIES:
        raise Unreadable(f"the feed has more than {MAX_ENTRIES:,} entries", "too_large")
    whole = not feed.bozo or re.search(rb"</%b\s*>" % root[1], data, re.IGNORECASE) is not None
    if not whole:
        del feed.entries[len(re.findall(rb"</(?:\w+:)?(?:item|entry)\s*>", data, re.IGNORECASE)) :]
    return feed, whole


def _attempt(data: bytes) -> Any:
    """`None` if the parser gives up, as it does on a single element in a place that it does not expect."""
    import feedparser

    headers = {"content-type": "application/xml; charset=utf-8"}
    try:
        return feedparser.parse(
            io.BytesIO(data), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )
    except Exception:
        return None


def _entry_by_entry(data: bytes) -> Any:
    root = data[: data.find(b">") + 1]
    feed = _attempt(root)
    for piece in _ENTRY.split(data)[1 : MAX_ENTRIES + 2] if feed else ():
        alone = _attempt(root + piece)
        words = shorten(html_to_text(piece[:2000].decode(errors="replace").replace("title>", "p>")), 60)
        feed.entries.extend(alone.entries if alone else [{"id": words, "broken": f"is malformed: {words}"}])
    return feed


def _possible_character(found: re.Match[bytes]) -> bytes:
    """Feeds write an emoji as two halves, on which the parser would give up the whole document."""
    number = int(found[1], 16) if found[1] else int(found[2].lstrip(b"0")[:9] or b"0")
    return b"&#xFFFD;" if 0xD800 <= number <= 0xDFFF or number > 0x10FFFF else found[0]


def _by_key(feed: Any) -> dict[str, _Entry]:
    entries = [_entry(fields) for fields in feed.entries]
    uses = Counter(entry.name for entry in entries)
    keyed: dict[str, _Entry] = {}
    for entry in entries:
        # In Atom, entries with one id are versions of one entry. Elsewhere a shared name is only carelessness.
        named = entry.name and (uses[entry.name] == 1 or (feed.version.startswith("atom") and entry.fields.get("id")))
        key = _key(entry.name if named else entry.mark)
        other = keyed.setdefault(key, entry)
        if entry.date and other.date and entry.date > other.date:
            keyed[key] = entry
    return keyed


def _entry(fields: Any) -> _Entry:
    date, name, link = _date(fields), _string(fields, "id"), _string(fields, "link")
    if link == name and not is_link(link):  # The parser offers a bare guid as the link, even one that is no address.
        link = ""
    words = [one_line(text) for text in (link, _string(fields, "title"), _string(_body(fields), "value"))]
    return _Entry(fields, name or link, link, date, f"{fingerprint(words)[:12]}.{fingerprint(date)[:6]}")


def _date(fields: Any) -> datetime | None:
    stamps = (fields[name] for name in ("updated_parsed", "published_parsed") if name in fields)
    dates = (datetime.fromtimestamp(timegm(stamp), UTC) for stamp in stamps if stamp and 0 < stamp.tm_year < 9999)
    return max(dates, default=None)


def _body(fields: Any) -> Any:
    bodies = (*fields.get("content", ()), fields.get("summary_detail") or {"value": _string(fields, "summary")})
    return max(bodies, key=lambda body: len(_string(body, "value")))


def _item(key: str, entry: _Entry, base: str, now: datetime, *, edited: bool) -> Item | Unparsable:
    fields = entry.fields
    title, text, url = _text(fields.get("title_detail", {})), _text(_body(fields)), _address(entry.link, base)
    if not (title or text or url):
        return Unparsable(key, f"an entry {fields.get('broken', 'has no title, text or link')}", entry.mark)
    return Item(
        id=key,
        version=entry.mark,
        title=one_line(title) or shorten(text or url, 80),
        text=text,
        url=url,
        author=one_line(_string(fields, "author")),
        at=entry.date and min(entry.date, now),
        tags=("edited",) if edited else (),
    )


def _text(detail: Any) -> str:
    value = _string(detail, "value")
    return html_to_text(value) if "html" in detail.get("type", "") else value.replace("\r\n", "\n").strip()


def _address(link: str, base: str) -> str:
    try:
        link = link.strip() and urljoin(base, link.strip()).replace(" ", "%20")
    except ValueError:
        return ""
    return link if is_link(link) else ""


def _string(fields: Any, name: str) -> str:
    """Misnested elements leave other things where text should be."""
    value = fields.get(name)
    return value if isinstance(value, str) else ""
