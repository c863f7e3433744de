"""What became of the items that match some words or a link."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from allswell.agent.spec import AgentSpec
from allswell.errors import UsageError
from allswell.store import inbox, reports
from allswell.store.transaction import Transaction
from allswell.text import Json, is_link
from allswell.views.runs import Fate, fates
from allswell.views.sources import SourceStatus, sources

LONGEST_QUERY = 2000
_SEARCHED = ("id", "title", "text", "url", "label", "author")


@dataclass(frozen=True)
class Why:
    items: list[Fate]
    """Newest first."""
    more: bool
    sources: list[SourceStatus]
    """If nothing matches: how far each source has been read."""


def why(tx: Transaction | None, specs: Mapping[str, AgentSpec], query: str, now: datetime, *, limit: int = 20) -> Why:
    """An item matches if it holds every word, in any letter case, or if the link is or leads into its own."""
    query = unicodedata.normalize("NFC", query).strip().removeprefix("<").removesuffix(">").strip()
    if not 0 < len(query) <= LONGEST_QUERY:
        raise UsageError(f"give a link or some words of the item, in at most {LONGEST_QUERY:,} characters")
    certain, matches = _by_link(query) if is_link(query) else _by_words(query)
    fragments = sorted(set(re.findall("[A-Za-z0-9]+", certain)), key=len, reverse=True)[:8]
    candidates = reports.items_holding(tx, fragments) if tx else ()
    pks = list(islice((pk for pk, data in candidates if matches(data)), limit + 1))
    if tx and pks:
        return Why(fates(tx, inbox.by_pk(tx, pks[:limit])), len(pks) > limit, [])
    return Why([], False, [source for listed in sources(tx, specs, None, now).values() for source in listed])


def _by_words(query: str) -> tuple[str, Callable[[Json], bool]]:
    """Text that every match holds, for the database to narrow the search by, and the test itself."""
    words = _folded(query).split()

    def matches(data: Json) -> bool:
        text = _folded(" ".join(data.get(key, "") for key in _SEARCHED))
        return all(word in text for word in words)

    return query, matches


def _by_link(query: str) -> tuple[str, Callable[[Json], bool]]:
    link = _bare(query)
    # Not followed by more of a path's step: /pull/1 is not /pull/12.
    mention = re.compile(re.escape(link) + r"(?![\w-])")

    def matches(data: Json) -> bool:
        own = _bare(data.get("url", ""))
        leads_into = "/" in own and link.startswith((f"{own}/", f"{own}?", f"{own}&"))
        return (
            leads_into or mention.search(_folded(f"{own} {data.get('title', '')} {data.get('text', '')}")) is not None
        )

    return link.partition("/")[0], matches


def _bare(url: str) -> str:
    return _folded(url).partition("://")[2].partition("#")[0].rstrip("/")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
