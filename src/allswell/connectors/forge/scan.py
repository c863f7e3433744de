"""One read of one target.

The cursor holds `since` (by the server's clock) and `etag` for the list of updates, `threads` (what is known of those
lately read, by item id) and `releases`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from allswell.connectors.forge.api import Api, Refused, stamp
from allswell.connectors.forge.rows import Issue, Malformed, Release, parse
from allswell.connectors.forge.thread import Thread, excerpt, read_checks, still_failing
from allswell.connectors.forge.waiting import WAITING, find_waiting
from allswell.errors import Unreadable
from allswell.protocols.source import Item, Reading, Unparsable
from allswell.text import Json, fingerprint

# An update can reach a list some time after the moment that it is stamped with.
OVERLAP = timedelta(minutes=5)
MAX_WATCHED = 50
MAX_FAILURES = 3
MAX_WORK = timedelta(seconds=60)
# The characters of text that the items of a read share, and the least and the most that one gets.
ROOM, LEAST_ROOM, MOST_ROOM = 16_000, 600, 4_000


class Scan:
    def __init__(self, api: Api, target: str, cursor: Json | None, since: datetime) -> None:
        self.api = api
        self.target = target
        first = stamp(since)
        self.cursor: Json = dict(cursor or {"since": first, "threads": {}, "releases": {"since": first}})
        self.bookmark = since.replace(microsecond=0)
        self.since = datetime.fromisoformat(self.cursor["since"])
        self.known: dict[str, Json] = dict(self.cursor["threads"])
        self.found: dict[str, Thread] = {}
        self.waiting: set[str] = set()
        self.items: list[Item | Unparsable] = []
        self.failures: list[Unreadable] = []
        self.started = api.context.clock.now()

    async def read(self) -> Reading:
        if self.target == WAITING:
            await self._find_waiting()
            self.known = {key: memory for key, memory in self.known.items() if key in self.waiting}
            self.cursor["since"] = stamp(self._onward(await self._read_threads()))
        else:
            await self._read_repository()
        return Reading(
            self.items,
            {**self.cursor, "threads": self._worth_keeping()},
            incomplete=self.failures[0] if self.failures else None,
            warnings=[f"{finding.text}; {finding.fix}" for finding in self.api.findings.values()],
        )

    async def _read_repository(self) -> None:
        page = await self.api.updated(self.target, self.since, self.cursor.get("etag", ""))
        if self.api.source.waiting:
            with self._going_on():
                await self._find_waiting()
        for row in page.rows if page else ():
            self._add(self.target, row)
        unread = await self._read_threads()
        if page:
            # While nothing is listed the address stays the same, and so its ETag holds.
            onward = self._onward(unread) if page.rows else self.since
            settled = onward == self.since and not self._changed()
            self.cursor |= {"since": stamp(onward), "etag": page.etag if settled else ""}
        if not self._stopped():
            with self._going_on():
                await self._read_releases()

    def _onward(self, unread: list[datetime]) -> datetime:
        return max(self.since, min([self._began - OVERLAP, *unread]))

    async def _find_waiting(self) -> None:
        for hit in await find_waiting(self.api, self.target):
            if key := self._add(hit.repo, hit.row, my_team=hit.for_review):
                self.waiting.add(key)

    def _add(self, repo: str, row: Any, *, my_team: bool = False) -> str | None:
        try:
            issue = parse(Issue, row)
        except Malformed as error:
            self._park(f"{repo}#", "number", row, error)
            return None
        key = f"{repo}#{issue.number}"
        # Search lags, and must not bring back an older state.
        if stamp(issue.updated_at) >= self.known.get(key, {}).get("updated", ""):
            my_team = my_team or (key in self.found and self.found[key].my_team)
            self.found[key] = Thread(repo, issue, self.api.source.me, my_team)
        return key

    def _changed(self) -> dict[str, Thread]:
        return {key: thread for key, thread in self.found.items() if self.known.get(key, {}).get("row") != _row(thread)}

    async def _read_threads(self) -> list[datetime]:
        """Oldest first, so that a read which stops early has still gained ground. Returns when the rest changed."""
        changed = self._changed()
        room = min(max(ROOM // max(len(changed), 1), LEAST_ROOM), MOST_ROOM)
        unread = dict(changed)
        for key, thread in sorted(changed.items(), key=lambda entry: entry[1].issue.updated_at):
            if self._stopped():
                break
            with self._going_on():
                await self._read_thread(key, thread, room)
                del unread[key]
        for key in self._watched():
            if key not in changed and not self._stopped():
                with self._going_on():
                    await self._watch(key, room)
        return [thread.issue.updated_at for thread in unread.values()]

    async def _read_thread(self, key: str, thread: Thread, room: int) -> None:
        issue, before = thread.issue, self.known.get(key, {})
        try:
            await thread.read_state(self.api)
            await thread.read_remarks(self.api)
        except Malformed as error:
            self.items.append(Unparsable(key, str(error), _row(thread)))
            return
        # What no read has seen is new even if it is stamped before the bookmark, as it is when clocks disagree.
        unseen = datetime.fromisoformat(before["updated"]) + timedelta(seconds=1) if before else self.since
        since = min(self.bookmark, unseen)
        memory = thread.memory(before)
        if self._is_news(thread, since):
            self.items.append(thread.item(memory, since, room))
        # Times are whole seconds, so a row of this very second may yet change and look the same.
        row = _row(thread) if issue.updated_at < self._began else ""
        self.known[key] = {**memory, "row": row, "updated": stamp(issue.updated_at)}

    def _is_news(self, thread: Thread, since: datetime) -> bool:
        if self.target == WAITING:
            return thread.asked or thread.assigned
        # Bots lock and label what was closed long ago.
        closed_at = thread.issue.closed_at
        if thread.open or closed_at is None or closed_at >= min(since, self.since):
            return True
        return any(remark.at >= since for remark in thread.remarks)

    async def _watch(self, key: str, room: int) -> None:
        """Check results reach no list of updates, so they are asked for."""
        repo, _, number = key.partition("#")
        before = self.known[key]
        try:
            checks = await read_checks(self.api, repo, before["sha"], before["checks"])
            if still_failing(checks, before) == before["failing"]:
                self.known[key] = {**before, "checks": checks}
                return
            thread = self.found.get(key) or Thread(
                repo, parse(Issue, await self.api.one(f"/repos/{repo}/issues/{number}")), self.api.source.me
            )
        except Malformed as error:
            self.items.append(Unparsable(key, str(error), before["row"]))
            del self.known[key]
        except Refused as refusal:
            if refusal.cause != "missing":
                raise
            # This resolves nothing. If it is there after all, its next update is listed.
            del self.known[key]
        else:
            await self._read_thread(key, thread, room)

    async def _read_releases(self) -> None:
        """They are listed by their commit's date, not by when they came out, so their ids are tracked."""
        memory = self.cursor["releases"]
        floor, before = datetime.fromisoformat(memory["since"]), memory.get("seen", {})
        first: Json = {}
        try:
            async for page in self.api.pages(f"/repos/{self.target}/releases", etag=memory.get("etag", "")):
                items = [item for row in page.rows if (item := self._release(row, floor))]
                new = [item for item in items if before.get(item.id) != item.version]
                self.items += new
                first = first or {"etag": page.etag, "seen": {item.id: item.version for item in items}}
                if not new:
                    break
        except Refused as refusal:
            if refusal.passing or await self.api.has_releases(self.target):
                raise
        self.cursor["releases"] = memory | first

    def _release(self, row: Any, floor: datetime) -> Item | None:
        try:
            release = parse(Release, row)
        except Malformed as error:
            self._park(f"{self.target} release ", "id", row, error)
            return None
        if release.draft or release.published_at is None or release.published_at < floor:
            return None
        tag = "prerelease" if release.prerelease else "released"
        return Item(
            id=f"{self.target} release {release.id}",
            version=tag,
            title=release.name or release.tag_name,
            text=excerpt(release.body, LEAST_ROOM),
            url=release.html_url,
            label=f"{self.target.partition('/')[2]} {release.tag_name}",
            author=release.author,
            at=release.published_at,
            tags=(tag,),
        )

    def _park(self, prefix: str, field: str, row: Any, error: Malformed) -> None:
        name = row.get(field) if isinstance(row, dict) else None
        version = fingerprint(row)
        self.items.append(Unparsable(f"{prefix}{name if isinstance(name, int) else version[:8]}", str(error), version))

    def _watched(self) -> list[str]:
        pulls = [key for key, memory in self.known.items() if memory.get("sha")]
        return sorted(pulls, key=lambda key: self.known[key]["updated"], reverse=True)[:MAX_WATCHED]

    def _worth_keeping(self) -> dict[str, Json]:
        """What is watched, and what the next read will list again."""
        kept = {*self._watched(), *self.waiting}
        listed = self.cursor["since"]
        return {key: memory for key, memory in self.known.items() if key in kept or memory["updated"] >= listed}

    @property
    def _began(self) -> datetime:
        # A target that only borrows the run's search has had no reply of its own.
        return self.api.began or self.started.replace(microsecond=0)

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """A failure in here makes the read incomplete, and does not hold up the rest."""
        try:
            yield
        except Unreadable as failure:
            self.failures.append(failure)

    def _stopped(self) -> bool:
        worked = self.api.context.clock.now() - self.started - timedelta(seconds=self.api.waited)
        if worked > MAX_WORK:
            self.failures.append(Unreadable("more has changed than one read can fetch; the rest comes next time"))
            return True
        return len(self.failures) >= MAX_FAILURES or any(failure.cause == "rate_limit" for failure in self.failures)


def _row(thread: Thread) -> str:
    return fingerprint([thread.issue.model_dump(exclude={"pull_request"}), thread.me, thread.my_team])[:12]
