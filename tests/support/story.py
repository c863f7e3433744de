"""The world's record as text, one line an event: for reading a failed seed, and for showing that a replay is exact."""

from allswell.rehearsal.checker.record import (
    Act,
    Asked,
    Composed,
    Decided,
    Doubted,
    Ended,
    Logged,
    Resolved,
    Seen,
    Tried,
)
from allswell.rehearsal.world import World
from allswell.text import one_line


def story(world: World) -> list[str]:
    events = (seen for seen in world.seen if not isinstance(seen, Composed | Doubted | Logged))
    return [f"{world.date(seen.t):%a %d %H:%M:%S}  {type(seen).__name__:8} {one_line(_what(seen))}" for seen in events]


def _what(seen: Seen) -> str:
    match seen:
        case Act():
            return f"{seen.place} {seen.key[-8:]}: {seen.text}"
        case Tried():
            return f"{seen.place} {seen.key[-8:]} {seen.answer} {seen.error}"
        case Asked():
            return f"run {seen.run}, turn {seen.turn}, {seen.tokens} tokens {' '.join(seen.marks)}"
        case Decided():
            return f"{seen.choice} {seen.shown.action} {seen.shown.id}"
        case Resolved():
            return f"{seen.shown.action} {seen.shown.id} was {'sent' if seen.sent else 'not sent'}"
        case Ended():
            return f"run {seen.run} {seen.outcome} {seen.detail}"
    return " ".join(str(value) for name, value in vars(seen).items() if name not in vars(Seen()))
