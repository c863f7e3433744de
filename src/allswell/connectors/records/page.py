"""A web page, watched for changes to its text."""

from __future__ import annotations

import copy
import difflib
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from allswell.connectors.documents import decode
from allswell.connectors.records.address import Address, require_success
from allswell.errors import Unreadable
from allswell.protocols.context import Context, Finding
from allswell.protocols.source import Item, Reading, Source
from allswell.redaction import mask, redact, redact_credentials, unmask
from allswell.text import Json, fingerprint, one_line, shorten
from allswell.threads import in_thread

if TYPE_CHECKING:
    import httpx2
    from bs4 import Tag

MAX_PAGE_BYTES = 5_000_000
MAX_TEXT, MAX_LINES = 500_000, 10_000
WORDS_AROUND = 8
_NARROW = "watch a part of it with select"


class PageSource(Address, Source):
    """A web page or a part of it, as text. A change is an item that shows the difference."""

    select: str | None = Field(None, description="A CSS selector for the part to watch. By default, all the page.")

    @field_validator("select")
    @classmethod
    def _is_selector(cls, select: str | None) -> str | None:
        import soupsieve

        try:
            if select is not None:
                soupsieve.compile(select)
        except (soupsieve.SelectorSyntaxError, NotImplementedError) as error:
            said = str(error).splitlines()[0]
            raise ValueError(f'is not a CSS selector ({said}); write one such as "#prices li"') from None
        return select

    @field_validator("select", mode="before")
    @classmethod
    def _was_not_a_comment(cls, select: object) -> object:
        if select is None:
            raise ValueError('is empty; YAML takes # for a comment, so write it in quotes, as in "#prices"')
        return select

    def targets(self) -> Sequence[str]:
        """Another address or selector starts afresh, and is not compared with the old one's text."""
        return (f"{self.url} {self.select or ''}".strip(),)

    def first_read_starts(self, now: datetime) -> datetime | None:
        return None

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        lines = await self._lines(context)
        kept: Json = {"text": mask("\n".join(lines)), "hash": fingerprint(lines)}
        before = unmask(cursor["text"]).split("\n") if cursor else lines
        number = cursor["changes"] if cursor else 0
        # What was masked cannot be had back once it is no longer a secret, so the hash decides.
        if before == lines or (cursor and cursor.get("hash") == kept["hash"]):
            return Reading([], kept | {"changes": number})
        summary, difference = await in_thread(lambda: _difference(before, lines))
        # An id for each change, or a second one would replace a first that the reader has not yet seen.
        item = Item(
            id=f"change-{number + 1}-{fingerprint(lines)[:8]}",
            title=summary,
            text=difference,
            url=self.url if redact(self.url) == self.url and "@" not in urlsplit(self.url).netloc else "",
            at=context.clock.now(),
            tags=("changed",),
            conversation="page",
        )
        return Reading([item], kept | {"changes": number + 1})

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        text = " ".join(await self._lines(context))
        return [Finding("ok", f"it watches {len(text):,} characters: {shorten(text, 100)}")]

    async def _lines(self, context: Context) -> list[str]:
        response = await self.ask(context, "GET", self.url, accept="text/html, */*;q=0.5")
        require_success(response)
        if len(response.content) > MAX_PAGE_BYTES:
            raise Unreadable(f"the page is over {MAX_PAGE_BYTES // 10**6} MB", "too_large")
        text = await in_thread(lambda: self._text(response))
        lines = [one_line(line) for line in text.splitlines() if line.strip()]
        if not lines:
            raise Unreadable(f"{self.select or 'the page'} has no text; scripts are not run", "bad_reply")
        if len(text) > MAX_TEXT or len(lines) > MAX_LINES:
            raise Unreadable(f"its text is over {MAX_TEXT:,} characters or {MAX_LINES:,} lines; {_NARROW}", "too_large")
        return lines

    def _text(self, response: httpx2.Response) -> str:
        from allswell.html import MAX_CHARACTERS, MAX_TAGS, Page, html_to_text

        kind = response.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
        if "html" not in kind:
            if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
                raise Unreadable(f"it is {kind}, and not a web page", "bad_reply")
            if not self.select:
                return response.text
        page = Page(decode(response.content, response.charset_encoding), "html.parser")
        for unseen in page(["script", "style", "svg"]):
            unseen.extract()
        parts = page.select(self.select) if self.select else [page]
        if not parts:
            title = f" (its title is “{shorten(page.title.get_text(), 80)}”)" if page.title else ""
            raise Unreadable(f"nothing on the page{title} matches {self.select}; check select", "bad_reply")
        chosen = set(map(id, parts))
        markups = [_in_place(part) for part in parts if chosen.isdisjoint(map(id, part.parents))]
        # Past these the text would be cut, and a change after the cut never seen.
        if sum(map(len, markups)) > MAX_CHARACTERS or sum(markup.count("<") for markup in markups) > MAX_TAGS:
            raise Unreadable(f"it has too much markup; {_NARROW}", "too_large")
        return "\n".join(map(html_to_text, markups))


def _in_place(part: Tag) -> str:
    """Its markup inside the elements around it, since one of those may hide it."""
    for parent in list(part.parents)[:-1]:
        shell = parent.copy_self()
        shell.append(copy.copy(part) if part.parent else part)
        part = shell
    return str(part)


def _difference(before: list[str], after: list[str]) -> tuple[str, str]:
    """A line about the first change, and every change under the line that comes before it."""
    # First, as a secret may be several words or lines, and part of one would not be recognised.
    before, after = (redact_credentials("\n".join(lines)).split("\n") for lines in (before, after))
    if before == after:
        return "A secret on the page has changed", ""
    summaries, shown = list[str](), list[str]()
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind == "equal":
            continue
        old, new = before[start:end], after[new_start:new_end]
        if len(old) == len(new):
            pairs = [_around_change(*pair) for pair in zip(old, new, strict=True)]
            old, new = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        was, now = " ".join(old), " ".join(new)
        if was and now:
            summaries.append(" → ".join(shorten(side, 70) for side in _around_change(was, now, 3)))
        else:
            summaries.append(shorten(f"+ {now}" if now else f"− {was}", 140))
        shown += ["", *(f"  {shorten(line, 100)}" for line in before[max(start - 1, 0) : start])]
        shown += [*(f"+ {line}" for line in new), *(f"- {line}" for line in old)]
    more = f" (+{len(summaries) - 1})" if len(summaries) > 1 else ""
    return summaries[0] + more, "\n".join(shown).strip("\n")


def _around_change(was: str, now: str, around: int = WORDS_AROUND) -> tuple[str, str]:
    """Without the far ends that the two share, so that one word in a long paragraph can be found."""
    old, new = was.split(), now.split()
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(start - around, 0), max(end - around, 0)

    def middle(words: list[str]) -> str:
        return " ".join(["…"] * bool(start) + words[start : len(words) - end] + ["…"] * bool(end))

    return middle(old), middle(new)


def _shared(old: list[str], new: list[str]) -> int:
    shorter = min(len(old), len(new))
    return next((place for place in range(shorter) if old[place] != new[place]), shorter)
