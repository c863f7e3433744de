"""What a notice says, and which incidents wait for a later one so that a flood is a few messages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from allswell.outbox.queueing import fits_a_notice
from allswell.protocols.destination import Line, Message, Section
from allswell.runtime.scope import Scope
from allswell.store import inbox, incidents
from allswell.store.rows import EffectRow, IncidentRow
from allswell.store.transaction import Transaction
from allswell.wording import Words

MOST_AN_HOUR, HOUR = 10, timedelta(hours=1)
GATHER_LOSSES_FOR = timedelta(minutes=10)
MOST_OF_A_TOPIC = 10
_SUBJECT = "\0"  # No stored text has it.


def counted(notices: Sequence[EffectRow]) -> list[EffectRow]:
    """Against the cap. A question cannot wait, since the action that it is about expires."""
    return [row for row in notices if row.state != "superseded" and row.about.get("topics") != ["approval"]]


def held_until(row: IncidentRow, recent: Sequence[EffectRow], now: datetime) -> datetime | None:
    """`recent` are the notices of the last hour that count, oldest first."""
    if row.topic == "approval":
        return None
    times = [recent[-MOST_AN_HOUR].created_at + HOUR] if len(recent) >= MOST_AN_HOUR else []
    if row.topic == "loss":
        times += [each.created_at + GATHER_LOSSES_FOR for each in recent if "loss" in each.about.get("topics", ())]
    return max((time for time in times if time > now), default=None)


def message(
    scope: Scope, tx: Transaction, rows: Sequence[IncidentRow], recent: Sequence[EffectRow], again: bool
) -> Message:
    words = scope.words
    current, over = [row for row in rows if not row.closed_at], [row for row in rows if row.closed_at]
    faults = [row for row in incidents.still_open(tx, scope.agent.name) if row.kind == "fault"]
    # A recovery that has not lasted, or that another fault of the same thing belies, is not claimed.
    belied = {(row.topic, row.recovery) for row in faults}
    past = [row for row in over if (row.topic, row.recovery) in belied]
    over = [row for row in over if row not in past]
    lines = _summed_up(words, current, _standing) + _summed_up(words, past, _past)
    if over and not current and (parked := inbox.count(tx, scope.agent.name, "parked")):
        lines.append(Line(words("still_parked", n=parked)))
    sections = (Section("", tuple(lines)), Section(words("recovered"), tuple(_summed_up(words, over, _over))))
    asked = [effect for row in current if row.effect and (effect := tx.get(EffectRow, row.effect))]
    if asked or any(row.kind == "fault" or row.topic in ("parked", "loss", "ended") for row in current):
        title = "needs_attention"
    elif lines or faults:
        title = "for_information"
    else:
        title = "back_to_normal"
    fills_the_hour = len(recent) + 1 >= MOST_AN_HOUR and any(row.topic != "approval" for row in rows)
    return Message(
        kind="notice",
        title=words(title, title=scope.title),
        lead=(words("notice_again"),) if again else (),
        sections=tuple(section for section in sections if section.lines),
        footer=(words("capped", n=MOST_AN_HOUR),) if fills_the_hour else (),
        approvals=tuple((row.id, row.hash) for row in asked if fits_a_notice(row)),
    )


def _summed_up(words: Words, rows: Sequence[IncidentRow], say: Callable[[Words, IncidentRow], str]) -> list[Line]:
    """One line for all that say the same, and a count for the rest of a topic with many."""
    repeats: dict[tuple[str | None, str], list[IncidentRow]] = {}
    for row in rows:
        repeats.setdefault((row.topic, row.key if row.closed_at else row.text), []).append(row)
    topics: dict[str | None, dict[str, list[IncidentRow]]] = {}
    for first, *others in repeats.values():
        until = max((row.closed_at for row in (first, *others) if row.closed_at), default=None)
        shown = replace(first, closed_at=until)
        if until and _was_heard(first) and (unheard := [row for row in others if not _was_heard(row)]):
            shown = replace(shown, text=unheard[-1].text, told=0)
        text = say(words, shown) + f" {words('times', n=len(others) + 1)}" * bool(others)
        if first.subject:
            text = re.sub(rf"(?<!\w){re.escape(first.subject)}(?!\w)", _SUBJECT, text, count=1)
        topics.setdefault(first.topic, {}).setdefault(text, []).extend((first, *others))
    lines = []
    for topic, alike in topics.items():
        # Each of these needs a command of its own.
        most = len(alike) if topic in ("approval", "outbox") and not rows[0].closed_at else MOST_OF_A_TOPIC
        groups = list(alike.items())
        for pattern, group in groups[:most]:
            names = list(dict.fromkeys(row.subject or "" for row in group))
            lines.append(Line(pattern.replace(_SUBJECT, words.some(names, MOST_OF_A_TOPIC))))
        if more := sum(len(group) for _, group in groups[most:]):
            lines.append(Line(words("more_like_these", n=more)))
    return lines


def _standing(words: Words, row: IncidentRow) -> str:
    return words("reminder", text=row.text, since=row.opened_at) if row.told else row.text


def _over(words: Words, row: IncidentRow) -> str:
    """What went wrong is said only to an owner who has not heard, and then without its advice."""
    recovery = row.recovery or words.over(row.topic)
    what = "" if recovery and _was_heard(row) else words("it_was", text=_first_sentence(row.text))
    return " ".join(filter(None, (recovery, what, _lasted(words, row))))


def _past(words: Words, row: IncidentRow) -> str:
    return f"{words('earlier_fault', text=_first_sentence(row.text))} {_lasted(words, row)}"


def _lasted(words: Words, row: IncidentRow) -> str:
    until = row.closed_at or row.opened_at
    return words("lasted", span=words.span(until - row.opened_at), since=row.opened_at, until=until)


def _was_heard(row: IncidentRow) -> bool:
    return bool(row.told and row.told_at)  # `told` also counts the notices that may have been lost.


def _first_sentence(text: str) -> str:
    """Czech and Polish have full stops in their dates, so one ends a sentence only before a capital or a command."""
    ends = (stop.start() for stop in re.finditer(r"\. (.)", text) if stop[1].isupper() or stop[1] == "`")
    return text[: next(ends, None)].rstrip(".")
