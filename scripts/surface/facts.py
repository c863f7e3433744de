"""What is promised about each public thing, and whether a change keeps those promises.

A fact that starts with `requires` is a demand on the user: it may go, and may never be added to a subject that is
already public. Every other fact is an offer: it may be added, and may never go.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

Facts = dict[str, list[str]]

_LOW, _HIGH = "requires at least ", "requires at most "


def limits(low: float | None, high: float | None) -> list[str]:
    return [f"{words}{number}" for words, number in ((_LOW, low), (_HIGH, high)) if number is not None]


def broken(recorded: Facts, now: Facts) -> Iterator[str]:
    for subject, facts in recorded.items():
        if subject not in now:
            yield f"{subject}: is gone"
            continue
        yield from (f"{subject}: no longer {fact}" for fact in facts if _is_offer(fact) and fact not in now[subject])
        yield from (f"{subject}: now {fact}" for fact in now[subject] if not (_is_offer(fact) or _follows(fact, facts)))


def unrecorded(recorded: Facts, now: Facts) -> Iterator[str]:
    """New offers, and demands that were dropped, which must not come back."""
    for subject, facts in now.items():
        if subject not in recorded:
            yield f"{subject}: is new"
            continue
        yield from (f"{subject}: now {fact}" for fact in facts if fact not in recorded[subject])
        yield from (f"{subject}: no longer {fact}" for fact in recorded[subject] if fact not in facts)


def read(file: Path) -> Facts:
    return json.loads(file.read_text("utf-8"))


def write(file: Path, facts: Facts) -> None:
    """One subject a line, so that a diff shows what changed."""
    lines = (json.dumps({subject: facts[subject]}, ensure_ascii=False)[1:-1] for subject in sorted(facts))
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _is_offer(fact: str) -> bool:
    return not fact.startswith("requires ")


def _follows(demand: str, earlier: Iterable[str]) -> bool:
    """Whether all who met the earlier demands meet this one."""
    for words, sign in ((_LOW, 1), (_HIGH, -1)):
        if demand.startswith(words):
            numbers = (float(each.removeprefix(words)) for each in earlier if each.startswith(words))
            return any(sign * float(demand.removeprefix(words)) <= sign * number for number in numbers)
    return demand in earlier
