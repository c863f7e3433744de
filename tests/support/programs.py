"""Finding, starting and stopping real servers."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INSTALLED = [
    ROOT / ".servers/bin",
    ROOT / ".servers/mcp/bin",
    Path("/usr/sbin"),
    *Path("/usr/lib/postgresql").glob("*/bin"),
]


def program(name):
    """Its path. Without it the test skips, or in CI fails."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, INSTALLED), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; `make servers` installs it")
    return found


def within_reach(path, name, folder):
    """The program, or a copy in `folder` if the user `name` cannot get at it, as in a checkout under /root."""
    if not as_user(name) or all(parent.stat().st_mode & 0o001 for parent in Path(path).resolve().parents):
        return path
    return shutil.copy(path, folder)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def as_user(name):
    """Keywords for subprocess, for servers that refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam(name)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@contextlib.contextmanager
def folder_for(name):
    """A temporary folder that the server's user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="allswell-", ignore_cleanup_errors=True) as folder:
        if user := as_user(name):
            os.chown(folder, user["user"], user["group"])
        Path(folder).chmod(0o755)
        yield Path(folder)


def wait_until(condition, what, seconds=60):
    """For other processes only; in this one, move the clock."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command, port, **options):
    """A server process, from when it listens until the block ends."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
        try:
            wait_until(lambda: listening(port) or process.poll() is not None, command[0])
            if process.poll() is not None:
                log.seek(0)
                pytest.fail(f"{command[0]} exited:\n{log.read().decode(errors='replace')}")
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
