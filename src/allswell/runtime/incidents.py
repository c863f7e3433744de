"""Opening and closing incidents, so that a lasting fault is one alert and not one a run."""

from collections.abc import Container, Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from allswell.runtime.scope import Runtime
from allswell.store import incidents
from allswell.store.rows import IncidentRow, Topic
from allswell.store.transaction import Transaction
from allswell.text import cut, plain


class Fault(NamedTuple):
    text: str
    recovery: str | None = None
    causes: Sequence[str] = ()
    """Each is one of a few kinds, such as `outage` or `account`. They are compared, never shown."""
    subject: str | None = None
    mended: Sequence[str] = ()
    """Causes that are over while the fault lasts, and are news if they come back."""


class Incidents:
    """One agent's, within one transaction."""

    def __init__(self, runtime: Runtime, tx: Transaction, agent: str) -> None:
        self._runtime, self._tx, self._agent = runtime, tx, agent
        self._now = runtime.clock.now()

    def open_now(self, topic: Topic) -> list[IncidentRow]:
        return [row for row in incidents.still_open(self._tx, self._agent) if row.topic == topic]

    def note(self, topic: Topic, which: str, text: str, effect: str | None = None) -> None:
        """Something to tell once."""
        self._open(topic, which, "note", Fault(text), effect)

    def report(self, topic: Topic, which: str, fault: str | Fault) -> None:
        self.match(topic, {which: fault}, close_others=False)

    def was(self, topic: Topic, text: str, since: datetime) -> None:
        """A fault that could not be recorded while it lasted."""
        self.report(topic, "", text)
        for row in self.open_now(topic):
            self.close(self._tx.change(row, opened_at=min(since, self._now)))

    def drop(self, row: IncidentRow) -> None:
        """It no longer matters, but nothing has recovered, so nothing is said."""
        self.close(row)
        self._tx.change(row, due_at=None)

    def match(
        self,
        topic: Topic,
        wanted: Mapping[str, str | Fault],
        kind: Literal["fault", "warning"] = "fault",
        close_others: bool = True,
    ) -> None:
        """Make this topic's open incidents be these, each given as which one it is and its text."""
        current = {row.key: row for row in self.open_now(topic)}
        for which, given in wanted.items():
            fault = given if isinstance(given, Fault) else Fault(given)
            if (row := current.pop(key_of(topic, which), None)) is None:
                self._open(topic, which, kind, fault)
            else:
                self._update(row, fault)
        for row in current.values() if close_others else ():
            self.close(row)

    def close(self, row: IncidentRow) -> None:
        """A fault gets its recovery note. Anything else that is over before it was told is not told."""
        self._tx.change(row, closed_at=self._now, due_at=self._now if row.kind == "fault" or row.notice else None)
        if row.kind != "note":
            self._runtime.log(self._tx, self._agent, None, "incident_closed", key=row.key)

    def withdraw(self, effect: str) -> None:
        """The question about this outbox row no longer needs an answer."""
        for row in incidents.about_effect(self._tx, effect):
            if row.closed_at is None:
                self.close(row)

    def _update(self, row: IncidentRow, fault: Fault) -> None:
        # A cause that is gone before any notice has had it is news when it comes back.
        known = (row.causes or ()) if row.told or not fault.causes else ()
        earlier = [each for each in known if each not in (*fault.causes, *fault.mended)]
        text, causes = _tidy(fault.text), [*earlier, *dict.fromkeys(fault.causes)] or None
        if row.causes and not set(fault.causes).issubset(row.causes):
            self._tx.change(row, text=text, causes=causes, told=0, due_at=self._now, notice=None)
        elif (text, causes) != (row.text, row.causes):
            self._tx.change(row, text=text, causes=causes)

    def _open(
        self,
        topic: Topic,
        which: str,
        kind: Literal["fault", "warning", "note"],
        fault: Fault,
        effect: str | None = None,
    ) -> None:
        now, key = self._now, key_of(topic, which)
        row = IncidentRow(
            agent=self._agent,
            topic=topic,
            key=key,
            kind=kind,
            text=_tidy(fault.text),
            effect=effect,
            opened_at=now,
            due_at=now,
            recovery=fault.recovery,
            causes=list(dict.fromkeys(fault.causes)) or None,
            subject=fault.subject,
        )
        if self._tx.add_if_new(row):
            self._runtime.log(self._tx, self._agent, None, "incident", key=key, text=cut(row.text, 500))


def key_of(topic: Topic, which: str) -> str:
    return f"{topic}:{which}" if which else topic


def of_tool(name: str) -> str:
    """Which of the topic `run` a tool's failure is."""
    return f"tool {name}"


def close_unless(runtime: Runtime, topic: Topic, lasts_for: Container[str], can_tell: Container[str]) -> None:
    """Close this topic for all other agents. One whose file is gone cannot send the recovery note."""
    with runtime.database.read() as tx:
        over = [row for row in incidents.still_open(tx) if row.topic == topic and row.agent not in lasts_for]
    for row in over:
        with runtime.database.write() as tx:
            agents = Incidents(runtime, tx, row.agent)
            for current in agents.open_now(topic):
                (agents.close if row.agent in can_tell else agents.drop)(current)


def _tidy(text: str) -> str:
    return plain(cut(text, 3500))
