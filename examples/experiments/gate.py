"""What a gate saves: a day of a 5-minute heartbeat with 10 events, with and without one.

With a gate, code looks for new events and the model is called only for those. Without one, the model is woken on
every beat and looks for itself with a tool. Both get the same instructions and events. The clock is simulated and
the model is scripted; it counts four bytes of a request as a token.

Run `python examples/experiments/gate.py`. It needs no key. It exits 1 if the gated agent called the model for
anything but an event, or if either agent missed one.
"""

import asyncio
import random
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from allswell import Agent, tool
from allswell.testing import Call, FakeClock, ModelServer

BEATS, EVENTS = 288, 10
INSTRUCTIONS = "I run the build farm. Tell me about each failed deployment, in one line."


def gated(new_events):
    return {"every": "5m", "sources": {"deployments": {"type": "python", "function": lambda cursor: new_events()}}}


def ungated(new_events):
    @tool(effect="read")
    def deployments() -> list[str]:
        """The deployments that have failed since the last call."""
        return new_events()

    return {"schedule": "*/5 * * * *", "timezone": "UTC", "tools": [deployments]}


async def one_day(keys_for, model):
    clock, waiting, runs = FakeClock(), [], []
    beats_with_an_event = random.Random(1).sample(range(BEATS), EVENTS)

    def new_events():
        return [waiting.pop() for _ in range(len(waiting))]

    with tempfile.TemporaryDirectory() as home:
        agent = Agent(
            name="builds",
            model=model.settings(),
            instructions=INSTRUCTIONS,
            deliver={"me": {"type": "file", "path": "out"}},
            home=home,
            database=f"sqlite:///{home}/state.db",
            clock=clock,
            **keys_for(new_events),
        )
        start = clock.now()
        for beat in range(BEATS):
            clock.time = start + beat * timedelta(minutes=5)
            waiting += [f"Deployment D{beat:03} failed."] if beat in beats_with_an_event else []
            runs += await agent.tick()
        agent.close()
        delivered = "".join(path.read_text() for path in Path(home, "out").glob("*.md"))
    told = sum(f"D{beat:03}" in delivered for beat in beats_with_an_event)
    calls, tokens = sum(run.model_calls for run in runs), sum(run.input_tokens + run.output_tokens for run in runs)
    return len(runs), told, calls, tokens


async def main():
    with ModelServer() as model:
        with_gate = await one_day(gated, model)
        model.default = lambda seen: f"Failed: {seen.results[0]}" if seen.results else Call("deployments")
        without = await one_day(ungated, model)
    print(f"{'':16}{'wake-ups':>10}{'events told':>13}{'model calls':>13}{'tokens':>10}")
    for name, (runs, told, calls, tokens) in (("with a gate", with_gate), ("without a gate", without)):
        print(f"{name:16}{runs:>10}{told:>13}{calls:>13}{tokens:>10,}")
    return int(with_gate[:3] != (BEATS, EVENTS, EVENTS) or without[1] != EVENTS)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
