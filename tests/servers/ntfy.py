"""A real ntfy server: the fixture `ntfy`, or `with ntfy_server() as server`."""

import contextlib
import json
import os
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.programs import free_port, program, running

TOKEN = "tk_allswelltesttoken0123456789ab"
# No password gives this hash: the user is reached by its token alone.
USER = "owner:$2a$10$" + "a" * 53 + ":admin"


@dataclass(frozen=True)
class Ntfy:
    url: str
    token: str = TOKEN
    """Needed only for topics that start with `private`."""

    def topic(self, prefix="test"):
        """One that nobody has used: the server is shared."""
        return f"{prefix}-{uuid.uuid4().hex}"

    def messages(self, topic):
        """Oldest first, as ntfy gives them: `title`, `message`, `sequence_id`."""
        import httpx2

        headers = {"authorization": f"Bearer {self.token}"}
        reply = httpx2.get(f"{self.url}/{topic}/json?poll=1", headers=headers, trust_env=False)
        return [json.loads(line) for line in reply.raise_for_status().content.splitlines()]


@contextlib.contextmanager
def ntfy_server():
    command, port = program("ntfy"), free_port()
    with tempfile.TemporaryDirectory(prefix="allswell-") as folder:
        settings = {
            "listen-http": f"127.0.0.1:{port}",
            "cache-file": f"{folder}/cache.db",
            "auth-file": f"{folder}/auth.db",
            "auth-users": [USER],
            "auth-tokens": [f"owner:{TOKEN}"],
            "auth-access": ["everyone:private*:deny"],
            "visitor-request-limit-exempt-hosts": "127.0.0.1",
        }
        config = Path(folder, "server.yml")
        config.write_text(json.dumps(settings))
        with running([command, "serve", "--config", str(config)], port, env={"PATH": os.environ["PATH"]}):
            yield Ntfy(f"http://127.0.0.1:{port}")


@pytest.fixture(scope="session")
def ntfy():
    with ntfy_server() as server:
        yield server
