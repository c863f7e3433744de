"""A check is healthy or failing, and only a change between the two is news."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta

from allswell.protocols.context import Finding
from allswell.protocols.source import IgnoreRule, Item, Reading, Unparsable
from allswell.redaction import mask, redact, unmask
from allswell.text import Json, shorten

# Failing, recovering, failing and recovering are each reported. The next change within the window is flapping.
CHANGES_THAT_FLAP = 5


@dataclass(frozen=True)
class Result:
    """One look at one check. The item's title says what was seen, and its version what else counts as a change."""

    subject: str
    failing: bool
    item: Item


@dataclass
class _State:
    subject: str = ""
    version: str = ""
    streak: int = 0
    """Failed reads in a row, up to the number that makes it failing."""
    failing: bool = False
    since: float = 0
    changes: list[float] = field(default_factory=list)
    flapping: bool = False
    ignored: bool = False


@dataclass(frozen=True)
class Checks:
    now: datetime
    in_a_row: int
    window: timedelta
    ignore: Sequence[IgnoreRule]

    def follow(self, results: Sequence[Result | Unparsable], cursor: Json | None) -> Reading:
        """A check that cannot be judged keeps its state."""
        cursor = cursor or {}
        # An id may hold what has become a secret since it was stored.
        states = {mask(key): _State(**state) for key, state in cursor.get("checks", {}).items()}
        unjudged = [result for result in results if isinstance(result, Unparsable)]
        seen = {mask(result.item.id): result for result in results if isinstance(result, Result)}
        news: list[Item] = []
        for key in [*seen, *sorted(states.keys() - seen.keys() - {mask(each.id) for each in unjudged})]:
            news += self._step(key, states.setdefault(key, _State()), seen.get(key))
        for key, result in seen.items():
            if (state := states[key]).failing:
                state.ignored = any(rule.matches(self._standing(key, state, result, "")) for rule in self.ignore)
        number = cursor.get("round", 0) + bool(news)
        kept = {key: asdict(state) for key, state in states.items() if state.streak or state.changes}
        items = [replace(item, version=f"check-{number}", at=self.now, to_me=True) for item in news]
        return Reading([*items, *unjudged], {"checks": kept, "round": number})

    def _step(self, key: str, state: _State, result: Result | None) -> Iterator[Item]:
        now, window = self.now.timestamp(), self.window.total_seconds()
        # A time in the future is from a clock that was wrong, and must not keep a check quiet until then.
        state.changes = [min(time, now) for time in state.changes if now - time < window]
        was_failing, old_version = state.failing, state.version
        if result and result.failing:
            state.since = min(state.since, now) if state.streak else now
            state.streak = min(state.streak + 1, self.in_a_row)
            state.failing |= state.streak == self.in_a_row
            state.subject, state.version = shorten(redact(result.subject), 100), result.item.version
        else:
            state.streak, state.failing = 0, False
        if state.failing != was_failing:
            state.changes.append(now)

        if state.flapping:
            if not state.changes or now - state.changes[-1] >= window / 2:
                state.flapping, state.changes = False, []
                yield self._standing(key, state, result, "")
        elif len(state.changes) >= CHANGES_THAT_FLAP:
            state.flapping = True
            title = (
                f"{state.subject} keeps failing and recovering; "
                f"the next word comes once it has been steady for {_span(window / 2)}"
            )
            item = result.item if result else Item(id=unmask(key))
            yield replace(item, title=title, text=f"{item.title}\n{item.text}".strip(), tags=("flapping",), open=True)
        elif state.failing != was_failing or (state.failing and state.version != old_version):
            yield self._standing(key, state, result, f" after {_span(now - state.since)}" if state.since < now else "")

    def _standing(self, key: str, state: _State, result: Result | None, after: str) -> Item:
        if result is None:
            return Item(id=unmask(key), title=f"{state.subject} is no longer listed", tags=("gone",))
        item = result.item
        if state.failing:
            return replace(item, title=f"{state.subject}: {item.title}", tags=("failing", *item.tags), open=True)
        title = f"{state.subject} is back to normal{after}" + (f": {item.title}" if item.title else "")
        return replace(item, title=title, tags=("recovered", *item.tags), open=False)


def failing_in(cursor: Json) -> list[str]:
    """The only check of a source needs no name beside the source's."""
    states = {key: _State(**state) for key, state in cursor.get("checks", {}).items()}
    unwell = {key: state for key, state in states.items() if (state.failing or state.flapping) and not state.ignored}
    return ["" if key == "check" else state.subject for key, state in unwell.items()]


def findings(results: Sequence[Result | Unparsable]) -> list[Finding]:
    """For `doctor`, whose trial read finds nothing both when all is healthy and when nothing is watched."""
    judged = [result for result in results if isinstance(result, Result)]
    failing = [result for result in judged if result.failing]
    if not judged:
        return [Finding("warn", "there is no record to check now", "if there should be, mend the source")]
    first, count = (failing or judged)[0], len(failing or judged)
    seen = f"{first.subject} is {'failing' if failing else 'healthy'} now"
    seen += f" ({first.item.title})" * bool(first.item.title) + f", like {count - 1:,} more" * (count > 1)
    return [Finding("warn", seen, "if it should not be, mend the source") if failing else Finding("ok", seen)]


def gist(output: str) -> str:
    """For a title: all of a short output, else its last line, where programs put the error."""
    lines = [line for line in re.split(r"[\r\n]+", output) if line.strip()]
    return shorten(output if len(output) <= 120 else lines[-1] if lines else "", 120)


def _span(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    long_enough = (f"{round(seconds / size)} {unit}" for unit, size in units if seconds >= 2 * size)
    return next(long_enough, f"{max(1, round(seconds))}s")
