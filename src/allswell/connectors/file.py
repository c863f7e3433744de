"""Writes each message to a Markdown file of its own."""

import contextlib
import os
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from allswell.connectors.layout import Markup
from allswell.errors import NotSent, Unreadable
from allswell.protocols.context import Context, Finding
from allswell.protocols.destination import Destination, Found, Message, Parcel, WhenUnclear
from allswell.text import Json, one_line
from allswell.threads import in_thread

_MARK = re.compile(r"<!-- allswell key=(\S+) hash=(\S+) -->")

# Many viewers make a bare address live. As code it stays dead, and can still be read and copied.
_ADDRESS = re.compile(r"((?:https?://|ftp://|www\.)[^\s`<>\[\]()]*[^\s`<>\[\]().,;:!?'\"])", re.IGNORECASE)
_INLINE = re.compile(
    r"""
      `
    | \\(?![^\W_]|[ ])                        # would escape what follows it
    | (?<=\])[(:] | (?<=\[)\[                 # a link, the definition of one, a wiki link
    | (?<=[^ \n])\* | \*(?![ ])               # emphasis, but not 2 * 3
    | (?<![^\W_])_ | _(?![^\W_])              # emphasis, but not snake_case
    | (?<![ ])~ | ~(?=~)                      # strikethrough, but not about ~5
    | &(?=\#?\w+;)                            # an entity
    """,
    re.VERBOSE,
)
_TAG = re.compile(r"<(?![ ])")
# What would start a heading, a quotation or a rule. Lists are left alone: they read the same either way.
_BLOCK = re.compile(r"^(?:[-+*\d.) \t]*(?=#+(?:\s|$)|>)|[ \t]*(?=[-=|:*][-=|:* \t]*$))", re.MULTILINE)


def _escape(text: str) -> str:
    pieces = _ADDRESS.split(text)
    # An entity rather than a backslash, which not every dialect honours before `<`.
    pieces[::2] = [_TAG.sub("&lt;", _INLINE.sub(r"\\\g<0>", piece)) for piece in pieces[::2]]
    pieces[1::2] = [f"`{address}`" for address in pieces[1::2]]
    return _BLOCK.sub(r"\g<0>\\", "".join(pieces))


def _link(label: str, url: str) -> str:
    label = re.sub(r"\\.|([\[\]])", lambda found: f"\\{found[1]}" if found[1] else found[0], one_line(label))
    return f"[{label or 'link'}]({url.replace('(', '%28').replace(')', '%29')})"


MARKDOWN = Markup(escape=_escape, link=_link, title="# {}", heading="## {}", bullet="-")


class FileDestination(Destination):
    """Writes each message as a Markdown file in a folder."""

    when_unclear: ClassVar[WhenUnclear] = "look_up"

    path: str = Field(min_length=1, description="The folder. It is created if it is missing.")

    def recipient(self, origin: Json | None) -> str:
        return f"the folder {self.path}"

    def render(self, message: Message) -> Sequence[Json]:
        lines = MARKDOWN.lines(message)
        # Without two spaces at its end, a viewer runs a line into the next.
        kept_apart = (
            f"{line}  " if line and following and not line.startswith(("# ", "## ", "- ")) else line
            for line, following in zip_longest(lines, lines[1:])
        )
        return [{"text": "\n".join(kept_apart)}]

    async def send(self, context: Context, parcel: Parcel) -> Json:
        agent = re.sub(r"[^\w-]+", "-", context.agent)[:40]
        name = f"{parcel.created_at.astimezone(context.zone):%Y-%m-%d_%H%M%S}_{agent}_{parcel.key}.md"
        file = context.path(self.path) / name
        text = f"<!-- allswell key={parcel.key} hash={parcel.hash} -->\n{parcel.payload['text']}\n"
        await in_thread(lambda: _write(file, text.encode()))
        return {"path": str(file)}

    async def find(self, context: Context, parcel: Parcel) -> Found | None:
        try:
            return await in_thread(lambda: _find(context.path(self.path), parcel.key))
        except OSError as error:
            raise Unreadable(f"cannot search {self.path}: {error.strerror}", "access") from None

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        folder = context.path(self.path).absolute()
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        if os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir():
            return [Finding("ok", f"{self.path} can be {'written to' if nearest == folder else 'created'}")]
        return [Finding("fail", f"{nearest} is not a folder that can be written to", "set `path` to one that is")]


def _write(file: Path, content: bytes) -> None:
    """The file appears whole or not at all, and is on disk when this returns."""
    draft = file.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        created = [folder for folder in file.parents if not folder.exists()]
        file.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise NotSent(
            f"cannot write to {file.parent}: {error.strerror}; it must be a writable folder with room"
        ) from None
    # The file is there by now, so a failure from here on is not `NotSent`.
    for entry in (file, *created):
        descriptor = os.open(entry.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _find(folder: Path, key: str) -> Found | None:
    # By the key alone: after a lost database, the same message comes with another time.
    try:
        file = next((file for file in folder.iterdir() if file.name.endswith(f"_{key}.md")), None)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if file is None:
        return None
    mark = _MARK.search(file.read_text("utf-8", "replace"))
    if not mark or mark[1] != key:
        raise Unreadable(f"{file.name} has lost its allswell comment, so what it held cannot be told")
    return Found(mark[2], {"path": str(file)})
