"""Finds the files that are new or changed, and whole.

The cursor maps each file to its stamp, a hash of its content, and whether the stamp alone can be trusted. One without
`every_kind` is from a release that saw only text and mail.
"""

import codecs
import fcntl
import hashlib
import os
import re
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import Field

from allswell.connectors.folder import absences
from allswell.connectors.folder.contents import MAX_DOCUMENT_BYTES, Content, size_limit
from allswell.errors import Unreadable, describe
from allswell.protocols.context import Context
from allswell.protocols.settings import Strings
from allswell.protocols.source import Item, Reading, Source, Unparsable
from allswell.text import Json, plain, shorten
from allswell.threads import in_thread

MAX_FILES = 20_000
BYTES_PER_READ = 100_000_000
# A pile of PDFs must not outlast the run, or no read would ever end.
SECONDS_PER_READ = 20.0
# Seconds for which a file must have been still; and after which one that looks unfinished is taken as it is.
SETTLED = 1.0
ABANDONED = 300.0
MOST_NAMED = 10

_ALWAYS_READ = (".txt", ".text", ".md", ".markdown", ".eml")
_NOT_A_DOCUMENT = re.compile(
    r"""^[.~] | ~$ | \.(?:tmp|temp|part|partial)(?:\.\w+)?$ | \.(?:crdownload|download|swp|bak|lock)$
    | ^(?:thumbs\.db|desktop\.ini|icon\r|__macosx|@eadir|lost\+found)$ | :zone\.identifier$""",
    re.IGNORECASE | re.VERBOSE,
)


class FolderSource(Source):
    """The documents in a folder and its subfolders. A new or changed file is an item, or is named as unreadable."""

    path: str = Field(min_length=1, description="The folder. A relative path starts at the home.")
    exclude: Strings = Field((), description="Files and subfolders to leave out, such as `*.png` or `archive`.")

    def targets(self) -> tuple[str]:
        return (self.path,)

    def first_read_starts(self, now: datetime) -> None:
        return None

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        known: Json = (cursor or {}).get("files", {})
        problems: list[str] = []
        links: list[str] = []
        files = await in_thread(lambda: _list(context.path(target), self.exclude, problems, links))
        keys = {file.name: _key(file.name) for file in files}
        # An older cursor has the names themselves.
        kept = {name: entry for name, key in keys.items() if (entry := known.get(key) or known.get(name))}
        changed = [file for file in files if file.name not in kept or kept[file.name][0] != file.stamp]
        older = _seen_before(changed, since) if cursor and "every_kind" not in cursor else {}
        foreign = {file.name: file for file in changed if size_limit(file.name) is None and file.name not in older}
        unnamed = [name for name, file in foreign.items() if name not in kept or kept[name][1] != file.size]
        kept |= {name: [file.stamp, file.size, True] for name, file in (older | foreign).items()}
        changed = [file for file in changed if file.name not in older and file.name not in foreign]
        if (youngest := min((file.age() for file in changed), default=SETTLED)) < SETTLED:
            await context.clock.sleep(SETTLED - youngest)
        # A second write in the same tick of the file system's clock leaves the stamp as it was.
        doubted = [file for file in files if (entry := kept.get(file.name)) and entry[0] == file.stamp and not entry[2]]
        due = changed + doubted
        items = await in_thread(lambda: list(_take(due, kept, problems, context))) if due else []
        incomplete = Unreadable(_some(problems)) if problems else None
        cursor = absences.follow(cursor or {}, {keys[file.name]: file.stamp for file in files})
        cursor |= {"files": {keys[name]: entry for name, entry in kept.items()}, "every_kind": True}
        items = [absences.anew(item, cursor["returned"].get(_key(item.id))) for item in items]
        unfollowed = f"links to folders or to the outside are not read; copy or `exclude` them: {_some(sorted(links))}"
        return Reading(items, cursor, incomplete, _passed_over(unnamed, list(older)), [unfollowed] if links else [])

    async def recheck(self, context: Context, target: str, item: Item) -> Item | None:
        return item if await in_thread(lambda: _locate(context.path(target), item)) else None

    async def read_attachment(self, context: Context, target: str, item: Item, name: str) -> str:
        from allswell.connectors.mail.attachments import attachment_text

        def read() -> str:
            path = _locate(context.path(target), item)
            if path is None:
                raise Unreadable(f"{item.id} is no longer there", "missing")
            with path.open("rb") as stream:
                return attachment_text(stream.read(MAX_DOCUMENT_BYTES), name)

        return await in_thread(read)


class _Unfinished(Exception):
    """The file is still being written."""


@dataclass(frozen=True)
class _File:
    path: str
    relative: str
    stat: os.stat_result

    @property
    def name(self) -> str:
        return plain(self.relative)

    @property
    def stamp(self) -> str:
        return _stamp(self.stat)

    @property
    def size(self) -> str:
        """It stands in for the hash of a file that is not opened."""
        return str(self.stat.st_size)

    def age(self) -> float:
        # The file system keeps real time, whatever the run's clock says. A share's clock may be ahead.
        return abs(time.time() - self.stat.st_mtime)

    def wait_if(self, looks_unfinished: bool) -> None:
        if looks_unfinished and self.age() < ABANDONED:
            raise _Unfinished


def _some(names: Sequence[str], most: int = 3) -> str:
    return "; ".join(names[:most]) + (f"; and {len(names) - most:,} more" if len(names) > most else "")


def _seen_before(files: Sequence[_File], since: datetime) -> dict[str, _File]:
    """Years of invoices are not news because their kind can now be read. A copy keeps its mtime, but not its ctime."""
    old = (file for file in files if max(file.stat.st_mtime, file.stat.st_ctime) < since.timestamp())
    return {file.name: file for file in old if not file.name.lower().endswith(_ALWAYS_READ)}


def _passed_over(foreign: Sequence[str], older: Sequence[str]) -> str:
    """One line and nothing parked: a folder of notes has its pictures, and no retry would read them."""
    reasons = {
        "of a kind that cannot be read ({}); save them as text, CSV, PDF or .docx, or `exclude` them": foreign,
        "from before their kind could be read ({}); `touch` one to have it read": older,
    }
    lines = (why.format(_some(names, MOST_NAMED)) for why, names in reasons.items() if names)
    return ", and ".join(f"it passed over files {line}" for line in lines)


def _stamp(stat: os.stat_result) -> str:
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def _require(root: Path) -> None:
    try:
        os.scandir(root).close()
    except (FileNotFoundError, NotADirectoryError):
        raise Unreadable(f"there is no folder {root}; create it, or correct `path`", "missing") from None
    except OSError as error:
        raise Unreadable(f"{root} cannot be listed: {error.strerror}", "access") from None


def _inside(root: Path, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(root.resolve())


def _locate(root: Path, item: Item) -> Path | None:
    # A folder that has gone, such as an unmounted share, says nothing about its files.
    _require(root)
    path = root / unquote(item.ref.get("path", item.id), errors="surrogateescape")
    try:
        return path if _inside(root, path) else None
    except OSError as error:
        raise Unreadable(f"{item.id}: {error.strerror}", "access") from None


def _is_left_out(folder: str, name: str, exclude: Sequence[str]) -> bool:
    patterns = (pattern.lower().strip("/") for pattern in exclude)
    excluded = any(fnmatchcase(each.lower(), pattern) for pattern in patterns for each in (name, folder + name))
    return excluded or bool(_NOT_A_DOCUMENT.search(name))


def _list(root: Path, exclude: Sequence[str], problems: list[str], links: list[str]) -> list[_File]:
    """Oldest first."""
    _require(root)
    files: list[_File] = []
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            entries = [entry for entry in os.scandir(root / folder) if not _is_left_out(folder, entry.name, exclude)]
        except OSError as error:
            problems.append(f"{plain(folder)}: {error.strerror}")
            continue
        for entry in entries:
            try:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
                elif _inside(root, Path(entry)) if entry.is_symlink() else entry.is_file():
                    files.append(_File(entry.path, folder + entry.name, entry.stat()))
                elif entry.is_symlink():
                    links.append(plain(folder + entry.name))
            except FileNotFoundError:
                continue
            except OSError as error:
                problems.append(f"{plain(folder + entry.name)}: {error.strerror}")
        if len(files) > MAX_FILES:
            raise Unreadable(f"{root} holds over {MAX_FILES:,} files; move or `exclude` some", "too_large")
    return sorted(files, key=lambda file: (file.stat.st_mtime_ns, file.relative))


def _take(files: list[_File], entries: Json, problems: list[str], context: Context) -> Iterator[Item | Unparsable]:
    """Enters each file that it could read whole in `entries`, and the others in `problems`."""
    room, deadline = BYTES_PER_READ, time.monotonic() + SECONDS_PER_READ
    for position, file in enumerate(files):
        if room <= 0 or (position and time.monotonic() > deadline):
            problems.append(f"{len(files) - position:,} more files wait for the next read")
            return
        limit, before = size_limit(file.name) or 0, entries.get(file.name)
        settled = file.age() >= SETTLED
        try:
            raw = _whole(file) if file.stat.st_size <= limit else None
            digest = file.size if raw is None else _digest(raw)
            room -= len(raw or b"")
            if not before or before[1] != digest:
                if raw is None:
                    yield Unparsable(file.name, f"it is over {limit // 10**6} MB; split it or move it away", digest)
                elif item := _item(file, raw, _known_bytes(raw, before), context):
                    yield item
            entries[file.name] = [file.stamp, digest, settled]
        except FileNotFoundError:
            entries.pop(file.name, None)
        except _Unfinished:
            problems.append(f"{file.name} is still being written")
        except OSError as error:
            problems.append(f"{file.name}: {error.strerror}")


def _digest(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()[:16]


def _key(name: str) -> str:
    """A name may hold a secret, and the cursor is stored."""
    return _digest(name.encode())


def _known_bytes(raw: bytes, before: list[str] | None) -> int:
    size = int(before[0].partition(":")[0]) if before else 0
    return size if before and _digest(raw[:size]) == before[1] else 0


def _whole(file: _File) -> bytes:
    with Path(file.path).open("rb") as stream:
        file.wait_if(_has_writer(stream.fileno()))
        raw = stream.read(file.stat.st_size)
        if _stamp(os.fstat(stream.fileno())) != file.stamp:
            raise _Unfinished
    return raw


def _has_writer(descriptor: int) -> bool:
    """Linux refuses a read lease on a file that is open for writing. Elsewhere there is no telling."""
    if sys.platform == "linux":
        try:
            # A writer that arrives during the lease raises a signal, and the default one would end the process.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


def _item(file: _File, raw: bytes, known_bytes: int, context: Context) -> Item | Unparsable | None:
    if not raw.removeprefix(codecs.BOM_UTF8).strip():
        return None
    try:
        item = Content(Path(file.name).name, raw, known_bytes, file.wait_if).item(context.agent, context.zone)
        return item and replace(
            item,
            id=file.name,
            label=shorten(Path(file.name).name, 40),
            at=item.at or datetime.fromtimestamp(file.stat.st_mtime, UTC),
            details={"file": file.name, **item.details},
            ref={"path": quote(os.fsencode(file.relative))},
        )
    except _Unfinished:
        raise
    except Exception as error:  # One file must not stop the others.
        return Unparsable(file.name, describe(error), _digest(raw))
