"""What waits for the reader in any repository, and which target reports it."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any

from allswell.connectors.forge.api import Api, Refused
from allswell.connectors.forge.rows import REPO
from allswell.errors import Unreadable

WAITING = "waiting"


@dataclass(frozen=True)
class Hit:
    target: str
    """A listed repository reports its own, so that nothing becomes two items."""
    repo: str
    row: Any
    for_review: bool


@dataclass
class _Search:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    hits: list[Hit] | None = None


async def find_waiting(api: Api, target: str) -> list[Hit]:
    """Search has a small quota of its own, so the targets of a run share one."""
    search = api.context.keep((_Search, id(api.source)), _Search)
    async with search.lock:
        if search.hits is None:
            search.hits = await _search(api)
    return [hit for hit in search.hits if hit.target == target]


async def _search(api: Api) -> list[Hit]:
    found = [(repo, row, review) for review in (False, True) for repo, row in await api.search(review=review)]
    if not all(re.fullmatch(REPO, repo) for repo, _, _ in found):
        raise Unreadable(f"a result of {api.name}'s search names no repository", "bad_reply")
    listed = {await _present_name(api, repo): repo for repo in api.source.repo if found}
    return [
        Hit(listed.get(repo.lower(), WAITING), listed.get(repo.lower(), repo), row, review)
        for repo, row, review in found
    ]


async def _present_name(api: Api, repo: str) -> str:
    """Search knows a renamed repository by its new name only."""
    try:
        return str((await api.one(f"/repos/{repo}")).get("full_name", repo)).lower()
    except Refused as refusal:
        if refusal.passing:
            raise
        return repo.lower()
