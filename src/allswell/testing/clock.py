"""A clock that moves only when told to."""

import asyncio
from datetime import UTC, datetime, timedelta

from allswell.clock import Clock


class FakeClock(Clock):
    """Sleeping takes no real time: it moves the clock."""

    def __init__(self, start: datetime = datetime(2027, 1, 4, 7, 30, tzinfo=UTC)) -> None:
        self.time = start.astimezone(UTC)

    def now(self) -> datetime:
        return self.time

    def advance(self, **span: float) -> None:
        """Takes the keywords of `timedelta`."""
        self.time += timedelta(**span)

    async def sleep(self, seconds: float) -> None:
        self.advance(seconds=seconds)
        await asyncio.sleep(0)
