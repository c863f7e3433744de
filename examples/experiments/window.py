"""A 24-hour window against a bookmark, when one morning's run is late.

A message is posted every hour for five days, and a digest is due at 07:30. On the third day the laptop wakes
six hours late. "Read the last 24 hours" then misses some messages and repeats others. Needs no key.
"""

import re
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from allswell import Agent, Item, Reading
from allswell.testing import FakeClock

DAY = timedelta(days=1)
FIRST = datetime(2027, 1, 4, 7, 30, tzinfo=UTC)
RUNS = [FIRST + day * DAY + timedelta(hours=6 if day == 2 else 0) for day in range(5)]
POSTS = [FIRST - DAY + timedelta(hours=hour, minutes=30) for hour in range(5 * 24)]


def posted(after: datetime, until: datetime) -> list[int]:
    return [number for number, at in enumerate(POSTS) if after < at <= until]


def with_a_window() -> Counter[int]:
    return Counter(number for now in RUNS for number in posted(now - DAY, now))


def with_a_bookmark() -> Counter[int]:
    clock = FakeClock(FIRST)

    def channel(cursor: dict | None, since: datetime) -> Reading:
        after = datetime.fromisoformat(cursor["after"]) if cursor else since
        items = [Item(id=str(number), title=f"message {number}") for number in posted(after, clock.now())]
        return Reading(items, {"after": clock.now().isoformat()})

    with tempfile.TemporaryDirectory() as home:
        agent = Agent(
            name="morning",
            model="none",
            schedule="30 7 * * *",
            timezone="UTC",
            sources={"channel": {"type": "python", "function": channel}},
            deliver={"me": {"type": "file", "path": "editions"}},
            home=home,
            database=f"sqlite:///{home}/state.db",
            clock=clock,
        )
        for now in RUNS:
            clock.advance(seconds=(now - clock.now()).total_seconds())
            agent.tick_sync()
        agent.close()
        editions = " ".join(file.read_text("utf-8") for file in Path(home, "editions").iterdir())
    return Counter(map(int, re.findall(r"message (\d+)", editions)))


if __name__ == "__main__":
    print(f"{len(POSTS)} messages in five days; the third run is six hours late.\n")
    print(f"{'':16}{'once':>6}{'missed':>8}{'twice':>7}")
    for name, got in (("24-hour window", with_a_window()), ("bookmark", with_a_bookmark())):
        times = Counter(got[number] for number in range(len(POSTS)))
        print(f"{name:16}{times[1]:>6}{times[0]:>8}{times[2]:>7}")
