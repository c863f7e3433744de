"""Workers on PostgreSQL: how throughput grows, how soon a run is taken over, and 5,000 events under faults.

    python bench/cluster.py [scale] [takeover] [faults] [--events N]

Every result is counted at the receiving server and the model server, not from allswell's tables.
"""

import argparse
import itertools
import os
import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from allswell import Agent
from servers.postgres import postgres_server
from support.commands import run_command
from support.fleet import USAGE, Fleet
from support.programs import wait_until

PLENTY = {"hour": {"tokens": 10**9}, "day": {"tokens": 10**9, "effects": 10**6}}


@contextmanager
def world():
    with postgres_server(fsync=True) as postgres, tempfile.TemporaryDirectory() as home:
        os.environ.update(ALLSWELL_DB=postgres.new_database(), ALLSWELL_HOME=home)
        with Fleet(Path(home), os.environ["ALLSWELL_DB"]) as fleet:
            yield postgres, fleet


def cpu_seconds(process_id=None):
    """Of one process, or of the whole machine."""
    if process_id:
        ticks = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]
    else:
        ticks = Path("/proc/stat").read_text().split()[1:4]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def throughput(workers, concurrency, agents, each):
    with world() as (_, fleet):
        names = [f"agent{number}" for number in range(agents)]
        for name in names:
            fleet.add_agent(name, concurrency=1, budget=PLENTY)
        running = fleet.start(workers, concurrency)
        # The first round loads the model's SDK in every worker, and is not timed.
        fleet.model.seconds = 0.2
        for name in names:
            assert fleet.post(running[0], name, f"warm-{name}")
        wait_until(lambda: len(fleet.model.seen) == 2 * agents, "the first round", 300)
        for name in names:
            run_command("pause", name)
            assert all(fleet.post(running[0], name, f"{name}-{number}") for number in range(each))

        def used():
            return time.monotonic(), cpu_seconds(), sum(cpu_seconds(worker.process.pid) for worker in running)

        before = used()
        for name in names:
            run_command("resume", name)
        wait_until(lambda: len(fleet.model.seen) == 2 * agents * (each + 1), "all items", 600)
        seconds, machine, in_workers = (now - then for now, then in zip(used(), before, strict=True))
        assert Counter(fleet.delivered(*names).values()) == {1: agents * (each + 1)}
    items = agents * each
    print(
        f"  {workers} x {concurrency} at once: {items / seconds:5.1f} items/s, {machine / seconds:.2f} of "
        f"{os.cpu_count()} cores busy; CPU an item: {in_workers / items * 1000:.0f} ms in workers, "
        f"{(machine - in_workers) / items * 1000:.0f} ms in PostgreSQL and the test servers"
    )
    return items / seconds


def scale(options):
    print("Scale: an item is two model calls of 200 ms and one send")
    # Long enough that the second or two in which the agents are resumed and dispatched counts for little.
    one, four = (throughput(workers, concurrency=2, agents=16, each=40) for workers in (1, 4))
    print(f"  4 workers handle {four / one:.1f} times the items of 1")
    print("With more at once than the cores can serve:")
    throughput(4, concurrency=16, agents=64, each=15)
    return four >= 3 * one


def takeover(options):
    times = {}
    for how in ("kill", "freeze"):
        with world() as (_, fleet):
            fleet.add_agent("desk")
            fleet.model.fail("hang")
            [victim] = fleet.start()
            assert fleet.post(victim, "desk", "event")
            wait_until(lambda: fleet.model.requests, "the model call")
            fleet.start()
            getattr(victim, how)()
            began = time.monotonic()
            wait_until(lambda: fleet.delivered("desk"), "the takeover")
            times[how] = time.monotonic() - began
    print(f"Takeover: {times['kill']:.1f} s after kill -9 on the same machine, {times['freeze']:.1f} s after a freeze")
    return max(times.values()) <= 30


class Mischief(threading.Thread):
    """Kills and freezes workers and restarts PostgreSQL, in turn, until it is told to stop."""

    def __init__(self, postgres, fleet, workers):
        super().__init__(daemon=True)
        self.postgres, self.fleet, self.workers = postgres, fleet, workers
        self.enough, self.done, self.dice = threading.Event(), Counter(), random.Random(7)

    def run(self):
        for fault in itertools.cycle(("kill", "freeze", "kill", "restart", "kill")):
            if self.enough.wait(self.dice.uniform(4, 8)):
                return
            place = self.dice.randrange(len(self.workers))
            if fault == "kill":
                self.workers[place].kill()
                [self.workers[place]] = self.fleet.start(wait=False)
            elif fault == "freeze":
                self.workers[place].freeze()
                time.sleep(22)  # Longer than its lease.
                self.workers[place].thaw()
            else:
                self.postgres.stop()
                time.sleep(3)
                self.postgres.start()
            self.done[fault] += 1


def faults(options):
    names, paid = [f"agent{number}" for number in range(20)], [f"paid{number}" for number in range(4)]
    # The paid agents have far more work than the home's dollars allow, and compete for them across workers.
    budget, price = 0.25, {"input": 5, "output": 5}
    with world() as (postgres, fleet):
        (fleet.home / "allswell.yaml").write_text(f"budget: {{day: {{usd: {budget}}}}}\n")
        for name in (*names, *paid):
            model = fleet.model.settings() | {"price": price if name in paid else {"input": 0, "output": 0}}
            fleet.add_agent(name, model=model, budget=PLENTY, limits={"output": 64})
        workers, order = fleet.start(3), deque(range(3))
        mischief, began = Mischief(postgres, fleet, workers), time.monotonic()
        fleet.client.timeout = 2  # A frozen worker never answers.
        mischief.start()
        events = {f"event-{number}": names[number % len(names)] for number in range(options.events)}
        for number, (event, name) in enumerate(events.items()):
            for agent, text in [(name, event)] + [(paid[number // 10 % 4], f"paid-{number}")] * (number % 10 == 0):
                post_until_taken(fleet, workers, order, agent, text)
        wait_for_calm(fleet, lambda seen: seen >= 0.97 * len(events), names)
        mischief.enough.set()
        mischief.join()
        wait_for_calm(fleet, lambda seen: False, names)

        arrived = fleet.delivered(*names)
        missing, repeated = (
            set(events) - set(arrived),
            sum(times > 1 for times in fleet.delivered(*names, *paid).values()),
        )
        # What a person would do: take each `maybe_sent` row, look at the receiver, and say what they find.
        agents = [Agent.from_file(fleet.home / f"{name}.md") for name in names]
        doubtful = {row.editable: (agent, row.id) for agent in agents for row in agent.maybe_sent()}
        told = set(re.findall(r"allswell resolve (\w+)", "".join(map(fleet.notices, names))))
        for event, (agent, row) in doubtful.items():
            agent.resolve_sync(row, sent=event in arrived)
        wait_for_calm(fleet, lambda seen: seen == len(events), names)
        in_the_end = Counter(fleet.delivered(*names).values())
        paid_calls = sum("You are paid" in seen.system for seen in fleet.model.seen)
        a_call = (USAGE.input * price["input"] + USAGE.output * price["output"]) / 1e6
        spent, wanted = paid_calls * a_call, 2 * len(range(0, len(events), 10)) * a_call
        for agent in agents:
            agent.close()

    lost, alerted = missing - set(doubtful), told & {row for _, row in doubtful.values()}
    print(f"Faults: {len(events)} events through 3 workers in {time.monotonic() - began:.0f} s: {dict(mischief.done)}")
    print(f"  {len(arrived)} arrived, {len(missing)} did not; {repeated} repeated, {len(lost)} lost")
    print(f"  {len(doubtful)} were maybe_sent, {len(alerted)} of them named in an alert")
    print(f"  after `resolve`, {in_the_end[1]} arrived exactly once")
    print(
        f"  the model server billed ${spent:.4f} against the home's budget of ${budget}; the work needed ${wanted:.2f}"
    )
    all_once = not lost and not repeated and in_the_end == {1: len(events)}
    return all_once and spent <= budget < wanted and len(mischief.done) == 3


def post_until_taken(fleet, workers, order, agent, event):
    """As a load balancer would: stay with a worker until it fails."""
    for _ in range(2000):
        if fleet.post(workers[order[0]], agent, event):
            return
        order.rotate()
        time.sleep(0.05)
    raise SystemExit("no worker took the event")


def wait_for_calm(fleet, is_enough, names, seconds=75):
    """Until enough has arrived, or nothing has for longer than an agent's first back-off."""
    seen, since = -1, 0.0
    while not is_enough(now := len(fleet.delivered(*names))):
        if now != seen:
            seen, since = now, time.monotonic()
        elif time.monotonic() - since > seconds:
            return
        time.sleep(2)


if __name__ == "__main__":
    parts = {"scale": scale, "takeover": takeover, "faults": faults}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--events", type=int, default=5000)
    options = parser.parse_args()
    results = [parts[name](options) for name in options.parts or parts]
    sys.exit(0 if all(results) else 1)
