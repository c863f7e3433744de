"""Tells the owner that the store cannot be used, which no outbox row can record.

An empty file stands in for the row: it needs no space on a full disk, and it keeps a `tick` each minute from
telling each minute. When the store works again, the file becomes an incident that is over, with its recovery note.
"""

import asyncio
import contextlib
import logging
import os
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from allswell.agent import permissions
from allswell.agent.spec import AgentSpec
from allswell.alerts.ping import ping
from allswell.clock import Clock
from allswell.errors import describe
from allswell.protocols.context import Context
from allswell.protocols.destination import Line, Message, Parcel, Section
from allswell.runtime.incidents import Incidents
from allswell.runtime.scope import Runtime
from allswell.store.database import Replaced
from allswell.text import fingerprint, plain
from allswell.wording import Words

REMIND_EVERY, TRY_AGAIN_AFTER = timedelta(hours=6), timedelta(minutes=5)
SECONDS, MOST_NAMED = 30, 5
# A disk that hovers at full would otherwise get round the cap on notices, which only the store can count.
MOST_AN_HOUR, HOUR = 3, timedelta(hours=1)
_REPLACED = "replaced-"

Tell = Callable[[list[AgentSpec], Exception, Clock], Awaitable[None]]

logger = logging.getLogger("allswell")


async def report(agents: Iterable[AgentSpec], error: Exception, clock: Clock, *, tell: bool = True) -> None:
    """Fail each agent's ping, and `tell` each recipient of notices once, however many agents it has."""
    await _report(list(agents), error, clock, _tell_of_the_store if tell else None)


async def report_exit(agents: list[AgentSpec], error: Exception, clock: Clock) -> None:
    """The same, from a process that is stuck and about to exit."""
    await _report(agents, error, clock, _tell_of_the_exit)


async def _report(agents: list[AgentSpec], error: Exception, clock: Clock, tell: Tell | None) -> None:
    by_recipient = dict[tuple[type, str], list[AgentSpec]]()
    for agent in sorted(agents, key=lambda agent: agent.name):
        if agent.alerts:
            by_recipient.setdefault((type(agent.alerts), agent.alerts.recipient(None)), []).append(agent)
    await asyncio.gather(
        *(ping(agent, "fail", describe(error)) for agent in agents if agent.ping),
        *(tell(group, error, clock) for group in by_recipient.values() if tell),
    )


def end(runtime: Runtime, agents: Iterable[AgentSpec]) -> list[AgentSpec]:
    """For agents whose state can be written again. Returns those that now have a recovery note to send."""
    ended = []
    by_home: dict[Path, list[AgentSpec]] = {}
    for agent in agents:
        by_home.setdefault(agent.home, []).append(agent)
    for home, group in by_home.items():
        marks = _marks(home)
        for agent in group if marks else ():
            if mark := marks.get(fingerprint(agent.name)):
                words, since = Words(agent.language, agent.zone), _since(mark)
                with runtime.database.write() as tx:
                    incidents = Incidents(runtime, tx, agent.name)
                    if _REPLACED in mark.suffix:
                        incidents.note("loss", "state", words("store_was_replaced", since=since))
                    else:
                        incidents.was("store", words("store_was_down"), since)
                _put_aside(mark, runtime.clock.now())
                ended.append(agent)
    return ended


def _put_aside(mark: Path, now: datetime) -> None:
    with contextlib.suppress(FileNotFoundError):
        mark.rename(mark.with_suffix(f".over-{now.timestamp():.0f}"))
    for path in mark.parent.glob(f"{mark.stem}.over-*"):
        if abs(now - _since(path)) >= HOUR:
            path.unlink(missing_ok=True)


def _keeps_failing(agent: AgentSpec, now: datetime) -> bool:
    over = (path for folder in _folders(agent.home) for path in folder.glob(f"{fingerprint(agent.name)}.over-*"))
    return sum(abs(now - _since(path)) < HOUR for path in over) >= MOST_AN_HOUR


def _folders(home: Path) -> tuple[Path, ...]:
    """The second is for a home that cannot be written at all."""
    return home / ".allswell", Path(os.environ.get("TMPDIR") or "/tmp", f"allswell-{fingerprint(str(home))}")


def _marks(home: Path) -> dict[str, Path]:
    """Each is named for its agent and for when the outage began, and is dated when the owner is next told."""
    return {path.stem: path for folder in _folders(home) for path in folder.glob("*.outage-*")}


def _since(mark: Path) -> datetime:
    return datetime.fromtimestamp(int(mark.suffix.rpartition("-")[2]), UTC)


def _next_told(agent: AgentSpec, mark: Path | None, now: datetime, wait: timedelta, kind: str = "") -> Path | None:
    name = f"{fingerprint(agent.name)}.outage-{kind}{now.timestamp():.0f}"
    for path in [mark] if mark else [folder / name for folder in _folders(agent.home)]:
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True, mode=0o700)
            path.touch()
            os.utime(path, ((now + wait).timestamp(),) * 2)
            return path
    return None


def _was_told(mark: Path | None, now: datetime) -> bool:
    return mark is not None and 0 < mark.stat().st_mtime - now.timestamp() <= REMIND_EVERY.total_seconds() + 1


async def _tell_of_the_store(group: list[AgentSpec], error: Exception, clock: Clock) -> None:
    # More agents fall due as the outage lasts, and they have been spoken for.
    marks, now = _marks(group[0].home), clock.now()
    agent = next((each for each in group if fingerprint(each.name) in marks), group[0])
    mark = marks.get(fingerprint(agent.name))
    if _was_told(mark, now):
        return
    if mark is None and not isinstance(error, Replaced) and _keeps_failing(agent, now):
        _next_told(agent, None, now, HOUR / MOST_AN_HOUR)
        return
    words = Words(agent.language, agent.zone)
    text = words("store_down", error=describe(error).rstrip("."))
    text = words("reminder", text=text, since=_since(mark)) if mark else text
    mark = _next_told(agent, mark, now, REMIND_EVERY, _REPLACED if isinstance(error, Replaced) else "")
    if not await _send(group, text, clock):
        _next_told(agent, mark, now, TRY_AGAIN_AFTER)


async def _tell_of_the_exit(group: list[AgentSpec], error: Exception, clock: Clock) -> None:
    """Its own file keeps a process that is started again and again from telling each time."""
    agent, now = group[0], clock.now()
    mark = _folders(agent.home)[0] / f"{fingerprint(agent.name)}.exited"
    text = Words(agent.language, agent.zone)("exiting", error=describe(error))
    if not (mark.exists() and _was_told(mark, now)) and await _send(group, text, clock):
        _next_told(agent, mark, now, REMIND_EVERY)


async def _send(group: list[AgentSpec], text: str, clock: Clock) -> bool:
    agent, now = group[0], clock.now()
    assert agent.alerts
    words = Words(agent.language, agent.zone)
    names = words.some([each.title or each.name for each in group], MOST_NAMED)
    section = Section("", (Line(plain(text)),))
    title = words("need_attention" if group[1:] else "needs_attention", title=names)
    message = Message(kind="notice", title=plain(title), sections=(section,))
    key = fingerprint([agent.name, "outage", now.isoformat()])
    try:
        context = Context(agent.name, agent.home, clock, lambda: permissions.allowlist(agent), agent.zone)
        async with context, asyncio.timeout(SECONDS):
            payload = agent.alerts.render(message)[0]
            await agent.alerts.send(
                context, Parcel(key=key, payload=payload, hash=fingerprint(payload), created_at=now)
            )
    except Exception as failure:
        logger.error("could not tell of the outage: %s", describe(failure))
        return False
    return True
