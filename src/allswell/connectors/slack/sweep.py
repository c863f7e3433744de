"""Walks a channel backwards and into its threads, and can stop anywhere without losing its place.

Slack gives history newest first, leaves replies out of it, and has no list of recent replies. So each sweep goes
back past the last one by the thread window, and opens the threads whose `latest_reply` is new.
"""

import re
from datetime import timedelta

from pydantic import BaseModel, ConfigDict

from allswell.connectors.slack.api import Api, Refused, micros, stamp
from allswell.errors import Unreadable
from allswell.text import Json

MOST_MESSAGES = 5000
MOST_WATCHED = 50
# Microseconds. A message may become visible late, and our clock is not Slack's.
OVERLAP = 120 * 10**6


class Place(BaseModel):
    """The cursor. Times are microseconds."""

    model_config = ConfigDict(defer_build=True)

    channel: str
    after: int
    """Everything up to here has been read. It moves only when a sweep is whole."""
    watched: dict[int, int] = {}
    """Threads that are alive although their parent has left the window, each with its latest reply."""
    began: int = 0
    """When the unfinished sweep began, or 0. The rest is that sweep's own state."""
    before: int = 0
    """History from here on has been walked; 0 once all of it has."""
    newest: int = 0
    threads: dict[int, int] = {}
    """Threads still to read, each from this time."""


def _time(ts: object) -> int:
    """0 for anything that is not a `ts`."""
    return micros(ts) if isinstance(ts, str) and re.fullmatch(r"\d{1,11}\.\d{1,6}", ts) else 0


def edited_at(message: Json) -> str:
    edit = message.get("edited")
    return str(edit["ts"]) if isinstance(edit, dict) and _time(edit.get("ts")) else ""


class Sweep:
    def __init__(self, api: Api, place: Place, window: timedelta) -> None:
        self.api = api
        self.place = place
        self.window = int(window.total_seconds() * 10**6)
        self.new: dict[str, Json] = {}
        self.parents: dict[str, Json] = {}
        self.broken: list[Json] = []
        self.moved = False
        self.withheld = False
        self.unwatched = 0

    async def run(self) -> None:
        """Raises `Unreadable` when it stops early. `place` is then exactly as far as `new` goes."""
        if self.place.began:
            await self._finish()
        place = self.place
        place.began = micros(self.api.context.clock.now())
        place.before = place.began + OVERLAP
        place.threads = {parent: place.after for parent in place.watched if parent <= place.after - self.window}
        await self._finish()

    async def _finish(self) -> None:
        place = self.place
        await self._threads()
        floor = place.after - self.window
        if place.before > floor:
            async for page in self.api.messages(place.channel, "", floor, place.before):
                for message in self._rows(page):
                    self._walk(message)
                # Slack withholds the oldest. Having seen past `after` shows that nothing new is among them.
                self.withheld |= bool(page.get("is_limited")) and place.before > place.after
                await self._threads()
        # Never past what Slack has shown, so that a clock which runs fast skips nothing.
        after = max(place.after, min(place.newest, place.began - OVERLAP))
        alive = {parent: latest for parent, latest in place.watched.items() if latest > place.began - self.window}
        self.place = Place(channel=place.channel, after=after, watched=alive, newest=place.newest)

    def _walk(self, message: Json) -> None:
        place, at = self.place, micros(message["ts"])
        changed = micros(edited_at(message) or message["ts"])
        replied = _time(message.get("latest_reply"))
        self.parents[message["ts"]] = message
        if changed > place.after:
            self.new[message["ts"]] = message
        if replied > place.after:
            place.threads.setdefault(at, place.after)
        # A reply that was also sent to the channel is the only sign of life in a thread older than the window.
        parent = _time(message.get("thread_ts")) or at
        if at > place.after and parent <= place.after - self.window and parent not in place.watched:
            place.threads.setdefault(parent, place.after)
        self._watch(at, replied)
        place.newest = max(place.newest, changed, replied)
        place.before = min(place.before, at)

    async def _threads(self) -> None:
        place = self.place
        for parent, start in tuple(place.threads.items()):
            try:
                async for page in self.api.messages(place.channel, stamp(parent), start, place.began + OVERLAP):
                    for message in self._rows(page):
                        self._reply(parent, start, message)
                    if page.get("has_more"):
                        self._stop_if_spent()
            except Refused as error:
                if error.code != "thread_not_found":
                    raise
                place.watched.pop(parent, None)
                self.moved = True
            del place.threads[parent]
            self._stop_if_spent()
        self._stop_if_spent()

    def _reply(self, parent: int, start: int, message: Json) -> None:
        place, at = self.place, micros(message["ts"])
        # The parent may come on any page, whatever the bounds.
        if at == parent:
            self.parents[message["ts"]] = message
        elif at > start:
            self.new[message["ts"]] = {"thread_ts": stamp(parent), **message}
            place.threads[parent] = max(place.threads[parent], at)
            place.newest = max(place.newest, at)
            self._watch(parent, at)

    def _watch(self, parent: int, replied: int) -> None:
        watched = self.place.watched
        if parent <= self.place.began - self.window < replied:
            watched[parent] = max(replied, watched.get(parent, 0))
            if len(watched) > MOST_WATCHED:
                del watched[min(watched, key=watched.__getitem__)]
                self.unwatched += 1

    def _rows(self, page: Json) -> list[Json]:
        self.moved = True
        self.broken += (message for message in page["messages"] if not _time(message.get("ts")))
        return [message for message in page["messages"] if _time(message.get("ts"))]

    def _stop_if_spent(self) -> None:
        if len(self.new) >= MOST_MESSAGES or self.api.context.clock.now() > self.api.deadline:
            raise Unreadable("the channel holds more than one read takes; the next goes on from here", "rate_limit")
