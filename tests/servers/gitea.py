"""A real Gitea. Tests share one, so each makes repositories, and if it searches also users, of its own."""

import base64
import contextlib
import itertools
import os
import subprocess
from pathlib import Path

import pytest

from support.programs import as_user, folder_for, free_port, program, running, within_reach

PASSWORD = "gitea-fixture-password"
READ_ONLY = ("read:issue", "read:repository")
CONFIG = """
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
GRACEFUL_HAMMER_TIME = 0s
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[git.config]
; Each hook starts Gitea again, which is slow. Seeding through the API works without them.
core.hooksPath = /dev/null
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """Seeds through the API. `by` names the acting user; users are made when first named and can write everywhere."""

    def __init__(self, url, client):
        self.url = url
        self.base_url = f"{url}/api/v1"
        self._client = client
        self._users = {"admin"}
        self._members = set()
        self._serial = itertools.count(1)
        self._token = self.token("admin", scopes=["all"])

    def api(self, method, path, by="admin", **body):
        headers = {"authorization": f"Bearer {self._token}", "sudo": self.user(by)}
        reply = self._client.request(method, self.base_url + path, json=body or None, headers=headers)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def user(self, name=None):
        name = name or f"user{next(self._serial)}"
        if name not in self._users:
            account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
            self.api("POST", "/admin/users", must_change_password=False, **account)
            self._users.add(name)
        return name

    def token(self, user, scopes=READ_ONLY):
        body = {"name": f"token{next(self._serial)}", "scopes": list(scopes)}
        reply = self._client.post(f"{self.base_url}/users/{self.user(user)}/tokens", json=body, auth=(user, PASSWORD))
        return reply.raise_for_status().json()["sha1"]

    def repo(self, name=None, *, private=False):
        """Returns `OWNER/NAME`."""
        name = name or f"repo{next(self._serial)}"
        return self.api("POST", "/user/repos", name=name, private=private, auto_init=True)["full_name"]

    def invite(self, repo, *users):
        for user in users:
            if user != "admin" and (repo, user) not in self._members:
                self.api("PUT", f"/repos/{repo}/collaborators/{self.user(user)}", permission="write")
                self._members.add((repo, user))

    def issue(self, repo, title, body="", *, by="lee", assignees=()):
        """Returns its number."""
        self.invite(repo, by, *assignees)
        return self.api("POST", f"/repos/{repo}/issues", by, title=title, body=body, assignees=assignees)["number"]

    def pull(self, repo, title, body="", *, by="lee", reviewers=()):
        """Returns its number."""
        self.invite(repo, by, *reviewers)
        branch = f"change{next(self._serial)}"
        content = base64.b64encode(title.encode()).decode()
        self.api("POST", f"/repos/{repo}/contents/{branch}.txt", by, content=content, new_branch=branch)
        fields = {"title": title, "body": body, "head": branch, "base": "main", "reviewers": reviewers}
        return self.api("POST", f"/repos/{repo}/pulls", by, **fields)["number"]

    def comment(self, repo, number, body, *, by="lee"):
        self.invite(repo, by)
        self.api("POST", f"/repos/{repo}/issues/{number}/comments", by, body=body)

    def review(self, repo, number, state="APPROVED", body="", *, by="dana"):
        """`state` is APPROVED, REQUEST_CHANGES or COMMENT."""
        self.invite(repo, by)
        self.api("POST", f"/repos/{repo}/pulls/{number}/reviews", by, event=state, body=body)

    def status(self, repo, number, state, name="ci"):
        """`state` is pending, success or failure."""
        sha = self.api("GET", f"/repos/{repo}/pulls/{number}")["head"]["sha"]
        self.api("POST", f"/repos/{repo}/statuses/{sha}", state=state, context=name)

    def close(self, repo, number):
        self.api("PATCH", f"/repos/{repo}/issues/{number}", state="closed")

    def delete(self, repo, number):
        self.api("DELETE", f"/repos/{repo}/issues/{number}")

    def release(self, repo, tag, body="", *, draft=False, prerelease=False):
        fields = {"tag_name": tag, "name": tag, "body": body, "draft": draft, "prerelease": prerelease}
        self.api("POST", f"/repos/{repo}/releases", target_commitish="main", **fields)


@contextlib.contextmanager
def start_gitea():
    """A fresh Gitea on loopback, until the block ends."""
    import httpx2

    binary, port = program("gitea"), free_port()
    with folder_for("nobody") as folder:
        config = folder / "app.ini"
        config.write_text(CONFIG.format(folder=folder, port=port))
        # Gitea writes the secrets that it generates into this file.
        os.chown(config, folder.stat().st_uid, folder.stat().st_gid)
        path = os.pathsep.join([str(Path(binary).parent), os.environ["PATH"]])
        options = {"env": {"HOME": str(folder), "PATH": path}, "cwd": folder, **as_user("nobody")}
        command = [within_reach(binary, "nobody", folder), "-c", str(config)]
        admin = ["--admin", "--username", "admin", "--password", PASSWORD, "--email", "admin@example.com"]
        for step in (["migrate"], ["admin", "user", "create", *admin]):
            done = subprocess.run([*command, *step], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
        with running([*command, "web"], port, **options), httpx2.Client(timeout=60, trust_env=False) as client:
            yield Gitea(f"http://127.0.0.1:{port}", client)


@pytest.fixture(scope="session")
def gitea():
    with start_gitea() as server:
        yield server
