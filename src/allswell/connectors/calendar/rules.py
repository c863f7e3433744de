"""A rule's repeats within a window, at a cost that does not grow with its age. Times are the wall clock's."""

from calendar import monthrange
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import cast

# A rule with a COUNT must be walked from its first repeat, unless arithmetic finds its last.
MAX_COUNTED = 50_000
MAX_A_DAY = 300

_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": 86_400, "WEEKLY": 604_800}
_MONTHS = {"MONTHLY": 1, "YEARLY": 12}
_TOO_OFTEN = "it repeats more often than every five minutes"


def repeats(
    written: str,
    first: datetime,
    start: datetime,
    end: datetime,
    read_until: Callable[[str], datetime],
    enough: int | None = None,
) -> list[datetime]:
    """Raises `ValueError` for a rule that is malformed or would take too long."""
    rule = _parts(written)
    if until := rule.pop("UNTIL", ""):
        end = min(end, read_until(until))
    count = int(rule.pop("COUNT", 0))
    if end < max(start, first):
        return []
    _check(rule, first)
    step = _SECONDS.get(rule["FREQ"], 0) * int(rule.get("INTERVAL", 1))
    if count > 0 and step and not any(key.startswith("BY") for key in rule):
        end, count = first + timedelta(seconds=min(step * (count - 1), (end - first).total_seconds())), 0
    walk = islice(_walk(rule, first), count) if count > 0 else _walk(rule, _later_first(rule, first, start))
    found, most = [], MAX_A_DAY * ((end - start).days + 1)
    for number, repeat in enumerate(takewhile(lambda repeat: repeat <= end, walk)):
        if repeat >= start:
            found.append(repeat)
        if len(found) == enough:
            break
        if len(found) > max(most, 0):
            raise ValueError(_TOO_OFTEN)
        if number - len(found) > MAX_COUNTED:
            raise ValueError(f"it has repeated more than {MAX_COUNTED:,} times; give it a later start")
    return found


def check_yearly(written: str) -> None:
    """For a time zone's rules, which the library walks from their start."""
    rule = {key: value for key, value in _parts(written).items() if key not in ("UNTIL", "COUNT")}
    first = datetime.min.replace(year=2000)  # noqa: DTZ901
    _check(rule, first)
    if len(list(takewhile(lambda repeat: repeat.year == first.year, islice(_walk(rule, first), 13)))) > 12:
        raise ValueError("its time zone changes more often than monthly")


def _parts(written: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in "".join(written.upper().replace("\\", "").split()).split(";"))
    rule = {key: value.strip(",") for key, _, value in pairs if value and not key.startswith("X-")}
    if rule.pop("RSCALE", "GREGORIAN") != "GREGORIAN" or rule.get("FREQ") not in _SECONDS | _MONTHS:
        raise ValueError("its RRULE has no FREQ that is known, or counts in another calendar")
    return rule


def _walk(rule: dict[str, str], first: datetime) -> Iterator[datetime]:
    from dateutil.rrule import rrulestr  # type: ignore[import-untyped]

    written = ";".join(f"{key}={value}" for key, value in rule.items())
    return cast(Iterator[datetime], iter(rrulestr(written, dtstart=first)))


def _check(rule: dict[str, str], first: datetime) -> None:
    # The library would try every minute or second of the days between two repeats.
    may_have = {"SECONDLY": (), "MINUTELY": ("BYDAY", "BYHOUR", "BYMINUTE")}.get(rule["FREQ"])
    is_slow = may_have is not None and any(key.startswith("BY") and key not in may_have for key in rule)
    if is_slow or int(rule.get("INTERVAL", 1)) < 1 or (rule["FREQ"] == "HOURLY" and "BYSETPOS" in rule):
        raise ValueError(_TOO_OFTEN)
    # A rule that matches no day is searched until the year 9999, so try it in a like year close to that.
    late = next(year for year in range(9920, 9970) if monthrange(year, 2) == monthrange(first.year, 2))
    if next(_walk(rule, first.replace(year=late)), None) is None:
        raise ValueError("its RRULE matches no day")


def _later_first(rule: dict[str, str], first: datetime, start: datetime) -> datetime:
    """A whole number of intervals on, and at least one before `start`: the rule gives the same repeats from there."""
    interval = int(rule.get("INTERVAL", 1))
    if rule["FREQ"] in _SECONDS:
        step = timedelta(seconds=_SECONDS[rule["FREQ"]] * interval)
        return first + step * max(0, (start - first) // step - 1)
    months = _MONTHS[rule["FREQ"]] * interval
    passed = (start.year - first.year) * 12 + start.month - first.month
    for steps in range(passed // months - 1, 0, -1):
        year, month = divmod(first.year * 12 + first.month - 1 + steps * months, 12)
        if first.day <= monthrange(year, month + 1)[1]:  # The rule may take its day from here, so that must stay.
            return first.replace(year=year, month=month + 1)
    return first
