"""Real `allswell worker` processes on one PostgreSQL, and the world around them. The benchmark uses it too."""

import contextlib
import os
import signal
import subprocess
import time
from collections import Counter

import httpx2

from allswell import Usage
from allswell.testing import Call, HttpServer, ModelServer, Say
from support.always_on import BEARER, HOOK_SECRET, SIGNING_SECRET, received
from support.commands import ALLSWELL, write_agent
from support.programs import free_port, wait_until

USAGE = Usage(input=100, output=10)


def forward(seen):
    """Sends each event's text on, then ends."""
    if seen.results:
        return Say(text="Forwarded.", usage=USAGE)
    return Say(calls=[Call("send", {"to": "out", "text": seen.items[0]["text"]})], usage=USAGE)


class SlowModel(ModelServer):
    seconds = 0.0

    def _serve(self, request):
        time.sleep(self.seconds)  # Before the server's lock, so that calls overlap.
        return super()._serve(request)


class Worker:
    def __init__(self, home, url, concurrency):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        command = [*ALLSWELL, "worker", "--home", home, "--port", str(port), "--concurrency", str(concurrency)]
        self.log = home / f"worker-{port}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=os.environ | {"ALLSWELL_DB": url}, stdout=log, stderr=log)

    def health(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(httpx2.HTTPError):
            return httpx2.get(f"{self.url}/healthz", timeout=2, verify=False).status_code
        return None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Fleet(contextlib.ExitStack):
    def __init__(self, home, url):
        super().__init__()
        self.home, self.url = home, url
        self.model, self.receiver = self.enter_context(SlowModel(forward)), self.enter_context(HttpServer())
        self.client = self.enter_context(httpx2.Client(headers=BEARER, timeout=30))

    def add_agent(self, name, home=None, **keys):
        post_to = {"type": "webhook", "url": f"{self.receiver.url}/{name}", "secret": "$SIGNING_SECRET"}
        defaults = {
            "model": self.model.settings(),
            "mode": "each",
            "sources": {"events": {"type": "webhook", "secret": "$HOOK_SECRET", "rate": 60_000}},
            "deliver": {"out": post_to | {"approval": "auto"}},
            "alerts": post_to,
        }
        home = home or self.home
        (home / ".env").write_text(f"SIGNING_SECRET={SIGNING_SECRET}\nHOOK_SECRET={HOOK_SECRET}\n")
        return write_agent(home, name, **{"instructions": f"You are {name}."} | defaults | keys)

    def start(self, count=1, concurrency=8, home=None, wait=True):
        workers = [Worker(home or self.home, self.url, concurrency) for _ in range(count)]
        for worker in workers:
            self.callback(worker.kill)
        for worker in workers if wait else ():
            wait_until(lambda worker=worker: worker.health() == 200, "a worker")
        return workers

    def post(self, worker, agent, event):
        """Whether the worker took it."""
        headers = {"idempotency-key": event, "content-type": "text/plain"}
        with contextlib.suppress(httpx2.HTTPError):
            return self.client.post(f"{worker.url}/hooks/{agent}/events", content=event, headers=headers).is_success
        return False

    def delivered(self, *agents):
        """How often each event reached the receiver."""
        texts = (text for agent in agents for text in received(self.receiver, agent, "answer"))
        return Counter(text.splitlines()[2] for text in texts)

    def notices(self, agent):
        return "\n".join(received(self.receiver, agent, "notice"))
