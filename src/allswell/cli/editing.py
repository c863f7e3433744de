"""Gets an approver's edit from their editor or from standard input, and keeps it if it is refused."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from allswell.errors import UsageError

# Room for the longest edit that is accepted, at four bytes a character.
MAX_BYTES = 1_000_000


@contextmanager
def edit_of(effect_id: str, original: str, suffix: str) -> Iterator[str]:
    """The edited text. It lives in a private file, which is removed only once the block has ended well."""
    descriptor, name = tempfile.mkstemp(suffix, f"allswell-{effect_id}-")
    os.close(descriptor)
    file, draft = Path(name), f"{original}\n".encode(errors="backslashreplace")
    on_terminal = sys.stdin is not None and sys.stdin.isatty()
    file.write_bytes(draft if on_terminal else _piped())
    try:
        if on_terminal:
            _open_editor(file)
            if file.read_bytes() == draft:
                raise UsageError("the editor saved no change, so nothing was approved; or approve it without --edit")
        yield _text(file)
    except UsageError as error:
        if file.read_bytes() in (draft, b"") or (not on_terminal and file.stat().st_size > MAX_BYTES):
            file.unlink()
            raise
        again = f"allswell approve {effect_id} --edit < {shlex.quote(name)}"
        raise UsageError(f"{error}\nYour edit is kept. Mend that file, then run: {again}") from None
    file.unlink()


def _piped() -> bytes:
    return sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""


def _open_editor(file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Through a shell, as git does, since the variable may hold arguments. The path is passed apart from it.
    code = subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", file], check=False).returncode
    if code:
        raise UsageError(f"the editor `{editor}` ended with code {code}, so nothing was approved; check $EDITOR")


def _text(file: Path) -> str:
    if file.stat().st_size > MAX_BYTES:
        raise UsageError(f"the edit is over {MAX_BYTES:,} bytes, so nothing was changed")
    try:
        return file.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        raise UsageError("the edit is not UTF-8 text, so nothing was changed; save it as UTF-8") from None
