"""Secrets that would end up in git, or that other users of the machine can read."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from allswell.agent.document import Document, decode, parse_agent, parse_yaml, read_bytes
from allswell.agent.problems import Where
from allswell.agent.shared import FILE_NAME, read_shared
from allswell.protocols.context import Finding

_SECRET_KEY = re.compile(r"(token|secret|password|api[_-]?key|authorization)$", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    r"""://[^/:@\s]*:[^$/@\s][^/@\s]*@                 # a password in an address
    | [?&](\w*token|(api_?)?key|secret|password)=[^$&\s]
    | \b(xox[abp]-|xapp-|ghp_|github_pat_|sk-ant-|sk-proj-|whsec_)[\w-]{8}""",
    re.VERBOSE,
)
_FIX = "move it to .env as NAME=value and write $NAME here; if the file was ever shared, replace the secret too"


def of_file(path: Path) -> list[Finding]:
    document, instructions = parse_agent(path, read_bytes(path))
    shared = path.with_name(FILE_NAME)
    findings = [
        Finding("warn", f"{Path(written.locate(where)).name}: a secret is spelled out", _FIX)
        for written in (document, parse_yaml(shared, decode(shared, read_shared(path.parent))))
        for where in _spelled_out(written)
    ]
    if _SECRET_VALUE.search(instructions):
        findings.append(Finding("warn", "the instructions hold a secret, and are sent to the model", "remove it"))
    return findings


def _spelled_out(document: Document) -> Iterator[Where]:
    def within(value: object, where: Where) -> Iterator[Where]:
        if isinstance(value, dict | list):
            for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from within(inner, (*where, step))
        elif value is not None:
            has_variable = re.search(r"\$\{?[A-Za-z_]", str(value).replace("$$", ""))
            if _SECRET_VALUE.search(str(value)) or (_SECRET_KEY.search(str(where[-1])) and not has_variable):
                yield where

    return within(document.keys, ())


def of_dotenv(home: Path) -> list[Finding]:
    if not (home / ".env").is_file():
        return []
    findings = []
    if _git(home, "ls-files", "--error-unmatch", ".env") == 0:
        fix = "run `git rm --cached .env`, add .env to .gitignore, and replace any secret that was pushed"
        findings.append(Finding("fail", ".env is in git", fix))
    elif _git(home, "check-ignore", "--quiet", ".env") == 1:
        findings.append(Finding("fail", "git would commit .env", "add the line .env to .gitignore"))
    if (home / ".env").stat().st_mode & 0o004:
        findings.append(Finding("warn", "every user of this machine can read .env", "run `chmod 600 .env`"))
    return findings or [Finding("ok", ".env is not readable by everyone, and git would not commit it")]


def _git(home: Path, *arguments: str) -> int | None:
    """Outside a repository it exits with 128."""
    if not (git := shutil.which("git")):
        return None
    command = [git, "-C", os.fspath(home), "-c", "core.fsmonitor=false", *arguments]
    try:
        return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=10).returncode
    except subprocess.TimeoutExpired:
        return None
