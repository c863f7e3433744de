"""The `git` source: new commits in a repository on this machine.

The cursor is a list of commits that were read along with all their ancestors. Dates would not do: a merge brings in
commits that are older than the last read.
"""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field, field_validator

from allswell.errors import Unreadable
from allswell.protocols.context import Context
from allswell.protocols.source import Item, Reading, Source, Unparsable
from allswell.redaction import redact_credentials
from allswell.text import Json, cut, one_line, shorten

MAX_COMMITS = 1000
MAX_TEXT = 1000
# After a rewrite git may throw the latest commits away, and an earlier one then marks the place.
REMEMBERED = 50


class GitSource(Source):
    """Commits on one branch of a local git repository."""

    path: str = Field(description="The repository's top folder, or a bare repository.")
    branch: str = Field("HEAD", description="Such as `main` or `origin/main`. By default, the one checked out.")
    me: str = Field("", description="Your address or `@handle`. A commit whose message names it is addressed to you.")
    last: int | None = Field(
        None, ge=1, le=MAX_COMMITS, description="The first run reads this many commits, however old, not `lookback`."
    )

    @field_validator("branch")
    @classmethod
    def _one_branch(cls, written: str) -> str:
        branch = written.strip()
        if not branch or re.search(r"^-|\.\.|@\{|[\x00-\x20\x7f~^:?*\[\\]", branch):
            raise ValueError("write the name of one branch, such as main or origin/main")
        return branch

    def targets(self) -> Sequence[str]:
        path = str(Path(self.path))
        return (path if self.branch == "HEAD" else f"{path}@{self.branch}",)

    def first_read_starts(self, now: datetime) -> datetime | None:
        return None if self.last else super().first_read_starts(now)

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        git = _Repository(context.path(self.path).resolve())
        remembered: list[str] = cursor["read"] if cursor else []
        tip = await git.tip(self.branch)
        if tip is None or remembered[:1] == [tip]:
            return Reading(cursor={"read": remembered})
        if cursor is None and self.last:
            latest = await git.commits(await git.hashes([tip], f"--max-count={self.last}", "--date-order"))
            return Reading([self._item(commit) for commit in reversed(latest)], await git.cursor_at(tip))

        gap = ""
        done = await git.hashes(remembered, "--no-walk", "--ignore-missing")
        if cursor is None or (remembered and not done):
            done = await git.before(tip, since)
            if remembered:
                gap = "the commits last read are gone from the repository, so new ones were told by their dates"
        new = await git.graph([tip, *_without(done)])
        if any(not parents for parents in new.values()) and await git.is_shallow():
            gap = "the clone is too shallow to hold all the commits since the last read; fetch with a greater --depth"

        taken = list(new)[:MAX_COMMITS]
        dropped = await git.hashes([*done, *_without([tip])], f"--max-count={MAX_COMMITS}")
        commits = _not_rebased(await git.commits(taken), await git.commits(dropped))
        items = [self._item(commit) for commit in commits]
        if len(taken) == len(new):
            return Reading(items, await git.cursor_at(tip), gap=gap)
        inner = {parent for commit in taken for parent in new[commit]}
        place = [commit for commit in (*taken, *done) if commit not in inner]
        rest = Unreadable(f"{len(new) - len(taken):,} more commits will come with the next read")
        return Reading(items, {"read": place}, incomplete=rest, gap=gap)

    def _item(self, commit: "_Commit") -> Item | Unparsable:
        try:
            at = datetime.fromtimestamp(int(commit.time), UTC)
        except (ValueError, OverflowError, OSError):
            return Unparsable(commit.hash, "the commit has no valid date")
        subject, _, body = redact_credentials(commit.message).strip().partition("\n")
        me = self.me.strip()
        named = me and re.search(rf"(?<![\w.-]){re.escape(me)}(?![\w-]|\.\w)", commit.message, re.IGNORECASE)
        return Item(
            id=commit.hash,
            title=cut(one_line(subject), 200),
            text=cut(one_line(body), MAX_TEXT),
            label=commit.hash[:7],
            author=commit.author,
            at=at,
            to_me=bool(named) and commit.address.casefold() != me.casefold(),
        )


@dataclass(frozen=True)
class _Commit:
    hash: str
    time: str
    author: str
    address: str
    message: str

    @property
    def identity(self) -> tuple[str, str, str]:
        """What a rebase leaves as it was."""
        return self.time, self.address, self.message


def _not_rebased(new: Sequence[_Commit], dropped: Sequence[_Commit]) -> list[_Commit]:
    """Each commit that left the branch accounts for one new copy of itself."""
    copies = Counter(commit.identity for commit in dropped)
    kept = []
    for commit in new:
        copies[commit.identity] -= 1
        if copies[commit.identity] < 0:
            kept.append(commit)
    return kept


def _without(hashes: Sequence[str]) -> list[str]:
    return [f"^{commit}" for commit in hashes]


@dataclass(frozen=True)
class _Repository:
    """Runs only plumbing commands, which start no pager, hook, filter or signature program."""

    path: Path

    async def tip(self, branch: str) -> str | None:
        """`None` while the repository has no commit."""
        if found := await self.hashes([branch], "--no-walk", "--ignore-missing"):
            return found[0]
        if await self._run("rev-list", "--max-count=1", "--all"):
            raise Unreadable(f"{self.path} has no commit on {branch}; set branch to one that exists", "missing")
        return None

    async def hashes(self, revisions: Sequence[str], *options: str) -> list[str]:
        return (await self._list(revisions, *options)).split()

    async def graph(self, revisions: Sequence[str]) -> dict[str, list[str]]:
        """Each commit with its parents, which come before it."""
        lines = (await self._list(revisions, "--parents", "--date-order", "--reverse")).splitlines()
        return {commit: parents for commit, *parents in map(str.split, lines)}

    async def commits(self, hashes: Sequence[str]) -> list[_Commit]:
        layout = "--format=%x00%H%n%at%n%an%n%ae%n%B%x00"
        records = (await self._list(hashes, "--no-walk=unsorted", "--encoding=UTF-8", layout)).split("\0")
        return [_Commit(*record.split("\n", 4)) for record in records[1::2]]

    async def before(self, tip: str, since: datetime) -> list[str]:
        """Where the branch stood at `since`, if it existed. What was merged later is new, however old its date."""
        line = (await self._list([tip], "--first-parent", "--timestamp")).splitlines()
        stood: list[str] = []
        for time, commit in map(str.split, reversed(line)):
            if int(time) >= int(since.timestamp()):
                break
            stood = [commit]
        return stood

    async def cursor_at(self, tip: str) -> Json:
        return {"read": await self.hashes([tip], "--first-parent", f"--max-count={REMEMBERED}")}

    async def is_shallow(self) -> bool:
        return (await self._run("rev-parse", "--is-shallow-repository")).strip() == "true"

    async def _list(self, revisions: Sequence[str], *options: str) -> str:
        lines = "".join(f"{revision}\n" for revision in revisions)
        return await self._run("rev-list", *options, "--stdin", given=lines) if revisions else ""

    async def _run(self, *arguments: str, given: str = "") -> str:
        # Started from a git hook, this process has a GIT_DIR that would take the place of the path.
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "_CONFIG_" in name}
        # Without a ceiling, any folder in a home that is kept in git would pass for a repository.
        env |= {"GIT_CEILING_DIRECTORIES": str(self.path.parent), "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                "git", "-C", self.path, *arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=env
            )
        except OSError as error:
            raise Unreadable(f"git could not be started ({error.strerror}); install it, or add it to PATH") from None
        try:
            output, errors = await process.communicate(given.encode())
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            raise
        if process.returncode == 0:
            return output.decode(errors="replace")
        said = errors.decode(errors="replace")
        if "not a git repository" in said or "cannot change to" in said:
            raise Unreadable(f"{self.path} is not a git repository; set path to the top folder of one", "missing")
        raise Unreadable(f"git said: {shorten(said, 400)}")
