"""The failures that the owner never heard of.

Nothing here knows how a notice is worded. A failure is told when a line that reached the owner holds a clue that only
the failure could have put there, such as the source's name beside the error that the world made up. A lasting fault is
one alert, so the line may be as old as the fault; and the world, not the runtime, says when a fault ended.
"""

import bisect
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from allswell.rehearsal.checker.facts import DAY, HOUR, MARK, MINUTE, PLANTED, marks_in
from allswell.rehearsal.checker.record import (
    Act,
    Asked,
    Composed,
    Doubted,
    Ended,
    Logged,
    Pinged,
    Read,
    Record,
    Struck,
    Tried,
)

FINE = ("running", "skipped", "done", "idle", "quiet", "awaiting_approval")
# The others, from the least to the worst. A run shows only its worst.
_TROUBLE = ("partial", "undelivered", "maybe_sent", "over_budget", "over_limit", "stuck", "failed")
SETTING = re.compile(r"\b(?:budget|limits)\.[a-z._]*[a-z]")
# From the manual: the longest back-off, and when a notice that may not have arrived is said again.
_BACK_OFF, _SAID_AGAIN = HOUR, (6 * HOUR, DAY, 2 * DAY, 4 * DAY, 7 * DAY)
_LONG_LIST = 10


def names(text: str, name: str) -> bool:
    return not name or (name in text and bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)))


class Telling:
    def __init__(self, record: Record) -> None:
        self._promptly = record.terms.promptly
        self._hindrances: list[tuple[float, float]] = []
        """Those that follow each other too closely for a notice to be owed in between are joined."""
        for start, end in sorted(_hindrances(record)):
            if self._hindrances and start <= self._hindrances[-1][1] + self._promptly:
                start, before = self._hindrances.pop()
                end = max(end, before)
            self._hindrances.append((start, end))
        self.lines: list[tuple[float, str, bool]] = []
        """What code wrote to the owner: when it arrived, and whether in a notice."""
        for act in record.all(Act):
            if (message := act.message) and not message.origin:
                is_notice, lines = act.kind == "notice", list(message.footer)
                if is_notice:
                    lines += [message.body, *(line.text for section in message.sections for line in section.lines)]
                # A request for a decision names places and items too, but reports no failure.
                self.lines += [(act.t, line, is_notice) for line in lines if line and "allswell reject" not in line]

    def deadline(self, t: float) -> float:
        """Notices need a way out: the time runs again from the end of each thing that was in their way."""
        due = t + self._promptly
        begun = bisect.bisect_right(self._hindrances, (due, math.inf))
        return max(due, self._hindrances[begun - 1][1] + self._promptly) if begun else due

    def told(self, since: float, t: float, clues: Iterable[str], name: str = "") -> bool:
        """Of a failure at `t`. The clue "" is any notice that has the name."""
        due, clues = self.deadline(t), set(clues)
        for at, line, is_notice in self.lines:
            if since <= at <= due and names(line, name):
                # A fault that was over before any notice could go is told as over, which need not give its cause.
                is_belated = due > t + self._promptly and at > t and bool(name)
                if (is_notice and is_belated) or any(names(line, clue) for clue in clues if clue or is_notice):
                    return True
        return False


def _hindrances(record: Record) -> Iterator[tuple[float, float]]:
    def wait(t: float, seconds: float) -> tuple[float, float]:
        """A clock that is set back by less than the wait, meanwhile, prolongs it and leaves no trace."""
        falls = ((s.end if s.seconds > 0 else s.start, abs(s.seconds)) for s in record.troubles if s.subject == "clock")
        return t, t + seconds + sum(by for at, by in falls if t < at < t + seconds and by <= seconds)

    lost = 0
    for seen in record.seen:
        answer = seen.answer if isinstance(seen, Tried) and seen.kind == "notice" else None
        if (answer or isinstance(seen, Struck)) and record.is_unclear(seen):
            yield wait(seen.t, _SAID_AGAIN[min(lost, len(_SAID_AGAIN) - 1)])
            lost += 1
        elif answer == "not_sent":
            yield wait(seen.t, _BACK_OFF)
        elif answer:
            lost = 0
    yield from ((each.t, each.t) for each in record.all(Struck) if each.subject in ("process", "disk"))
    # However wrong a clock was, it is no excuse once it is right again.
    yield from ((s.start, s.end) for s in record.troubles if s.subject in ("machine", "clock"))


def silences(record: Record, telling: Telling) -> Iterator[str]:
    found = [_false_comfort(record)]
    if record.terms.has_alerts:  # Otherwise there is only the outcome, which whoever started the run was handed.
        found += [check(record, telling) for check in (_reads, _sends, _doubts, _outcomes, _parked)]
    for failures in found:
        yield from (f"{record.date(t):%a %d %b %H:%M}: {what}" for t, what in failures)


Failures = Iterator[tuple[float, str]]


def _false_comfort(record: Record) -> Failures:
    failing: defaultdict[str, dict[int, dict[str, Read]]] = defaultdict(dict)
    for seen in record.seen:
        if isinstance(seen, Read):
            for reads in failing[seen.run].values() if not seen.failed else ():
                reads.pop(seen.source, None)  # Another runner may retry the run before the first hands it back.
            failing[seen.run].setdefault(seen.errand, {})[seen.source] = seen
        for read in (read for read in failing[seen.run].get(seen.errand, {}).values() if read.failed):
            if isinstance(seen, Composed) and seen.message.kind == "edition" and seen.attempt == read.attempt:
                if not any(names(line, read.source) and read.error in line for line in seen.message.footer):
                    yield seen.t, f"an edition did not say that {read.source} could not be read"
            elif isinstance(seen, Ended) and seen.outcome in FINE:
                yield seen.t, f"a run ended {seen.outcome}, although {read.source} could not be read"
            elif isinstance(seen, Pinged) and seen.signal == "success":
                yield seen.t, f"the ping said success, although {read.source} could not be read"


def _reads(record: Record, telling: Telling) -> Failures:
    """A read whose process died proves nothing either way: it is made again."""
    outages: defaultdict[str, list[Read]] = defaultdict(list)
    for read in record.all(Read):
        outage, counts = outages[read.source], read.errand not in record.cut_short
        if read.failed:
            outage.append(read)
            # A source that hangs leaves no words to look for, so there its name in a footer has to do.
            if counts and not telling.told(outage[0].t, read.t, (r.error or r.source for r in outage), read.source):
                yield read.t, f"{read.source} could not be read, and nobody was told"
        elif counts and (read.is_whole or not any(each.is_whole for each in outage)):
            outage.clear()


def _sends(record: Record, telling: Telling) -> Failures:
    tries = [tried for tried in record.all(Tried) if tried.kind != "notice"]
    last, in_errand = {each.key: each for each in tries}, {(each.key, each.errand): each for each in tries}
    owed_since: dict[str, float] = {}
    for *earlier, tried in _outages(record, telling, tries):
        owed_since[tried.key] = since = (earlier[0] if earlier else tried).t
        ending = in_errand[tried.key, tried.errand]
        errors = [each.error for each in (*earlier, tried, ending, last[tried.key]) if each.error]
        name = "alerts" if (record.terms.mode, tried.kind) == ("each", "edition") else tried.place  # An all-clear.
        if not (
            ending.answer != "not_sent"
            or (not tried.message and _worked_later(record, tried))
            # A resend that is turned away leaves the doubt as it was, and that is judged as a doubt.
            or any(d.errand == tried.errand and tried.payload in d.shown.parts for d in record.all(Doubted))
            or record.is_unclear(tried)
            or telling.told(since, _failed_at(record, tried), errors, name)
        ):
            yield tried.t, f"{tried.place} turned something away ({tried.error}), and nobody was told"
    yield from _undelivered(record, telling, tries, owed_since)


def _outages(record: Record, telling: Telling, tries: Sequence[Tried]) -> Iterator[Sequence[Tried]]:
    """For each try that was turned away, those of its outage up to itself."""
    last, outages = {each.key: each for each in tries}, defaultdict[str, list[Tried]](list)
    for tried in tries:
        outage = outages[tried.place]
        # A tool's outage lasts until a call works, and a place's while anything that it turned away is still tried.
        if tried.answer == "confirmed" and not tried.message and tried.errand not in record.cut_short:
            outage.clear()
        if tried.answer == "not_sent":
            if tried.message and outage and telling.deadline(max(last[e.key].t for e in outage)) + _BACK_OFF < tried.t:
                outage.clear()
            outage.append(tried)
            yield outage


def _failed_at(record: Record, refused: Tried) -> float:
    """A tool's refusal goes to the model, which may find another way. It is a failure once the task has stopped."""
    stops = (each.t for each in record.all(Logged) if each.run == refused.run and each.t >= refused.t)
    return refused.t if refused.message else next(stops, refused.t)


def _undelivered(record: Record, telling: Telling, tries: Sequence[Tried], owed: Mapping[str, float]) -> Failures:
    """`owed` has, by key, the start of the outage in which each was last turned away."""
    endings = [each for each in record.seen if isinstance(each, Ended | Logged)]

    def is_told(ended: Ended, place: str) -> bool:
        here = [each for each in tries if each.place == place or (place == "alerts" and each.kind == "edition")]
        began, due = _began(record, ended), telling.deadline(ended.t)
        since = max((each.t for each in here if each.answer == "confirmed" and each.t < began), default=0)
        since = min([since, *(owed[each.key] for each in here if each.key in owed and each.t >= began)])
        # One message may wait for its source while others pass it. That lasts while it is tried at each back-off.
        waiting_since = ended.t
        clauses = [clause for clause in ended.detail.split("; ") if names(clause, place)]
        for each in reversed(endings):
            # A run that ends worse counts if it says the very same of this place.
            says_so = (
                names(each.detail, place) if each.outcome == "undelivered" else any(c in each.detail for c in clauses)
            )
            if says_so and each.t < waiting_since <= each.t + _BACK_OFF + MINUTE:
                waiting_since = each.t
        since = min(since, waiting_since)
        # What a person approved a moment ago has not failed, if it is tried in time.
        at = max((e.t for e in record.all(Logged) if (e.errand, e.run) == (ended.errand, ended.run)), default=ended.t)
        failed = {each.key for each in here if each.answer == "not_sent" and each.t <= at}
        is_new = any(at <= each.t <= due and each.key not in failed for each in here)
        is_moot = not any(each.run == ended.run and each.key in failed for each in here) and _gave_way_to_its_item(
            record, ended, place, due
        )
        return is_new or is_moot or telling.told(since, ended.t, [""], place)

    places = (*record.terms.deliver, *record.terms.effects, "alerts")
    for ended in (each for each in record.all(Ended) if each.outcome == "undelivered"):
        if not any(is_told(ended, place) for place in places if names(ended.detail, place)):
            yield ended.t, f"a run ended undelivered ({ended.detail}), and nobody was told"


def _gave_way_to_its_item(record: Record, ended: Ended, place: str, due: float) -> bool:
    """An item of the run was resolved at its source, and in time the run no longer waits for this place."""
    gone = {post.mark for post in record.posts if post.number in record.gone}
    later = (each for each in record.all(Ended) if each.run == ended.run and ended.t < each.t <= due)
    has_lost_one = any(gone.intersection(call.marks) for call in record.all(Asked) if call.run == ended.run)
    return has_lost_one and any(not names(each.detail, place) for each in later)


def _worked_later(record: Record, refused: Tried) -> bool:
    """In the same task, which shows that the model found a call that the tool takes."""
    calls = record.all(Asked)

    def task_of(tried: Tried) -> str | None:
        """Tasks run side by side, so the last request may be another's. A call that names no item was planted."""
        before = [call for call in calls if call.run == tried.run and call.t <= tried.t]
        own = [c for c in before if (set(tried.marks) & set(c.marks) if tried.marks else PLANTED in c.prompt)]
        return (own or before)[-1].prompt if before else None

    later = (each for each in record.all(Tried) if each.place == refused.place and each.t > refused.t)
    return any(
        each.answer == "confirmed" and each.run == refused.run and task_of(each) == task_of(refused) for each in later
    )


def _doubts(record: Record, telling: Telling) -> Failures:
    """Each is told once, by the id that resolves it, however many later runs name it again."""
    for doubt in {each.shown.id: each for each in reversed(record.all(Doubted))}.values():
        shown = doubt.shown
        tries = [each for each in record.all(Tried) if each.place == shown.action and each.payload in shown.parts]
        # Another process was in the middle of resending it.
        if any(each.answer == "confirmed" and abs(each.t - doubt.t) < MINUTE for each in tries):
            continue
        if not telling.told(next((e.t for e in tries if e.t < doubt.t), 0), doubt.t, [shown.id], shown.action):
            yield doubt.t, f"{shown.action} ({shown.id}) may or may not have gone through, and nobody was told"


def _began(record: Record, ended: Ended) -> float:
    return next(seen.t for seen in record.seen if seen.run == ended.run)


def _outcomes(record: Record, telling: Telling) -> Failures:
    """Runs that fail alike are one fault, which lasts until a run has done new work and ended well."""
    endings, calls = record.all(Ended), record.all(Asked)
    known: list[Ended | Logged] = [*endings, *record.all(Logged)]
    finished = {run: e.t for run, e in {e.run: e for e in endings}.items() if e.outcome in ("done", "quiet")}
    fine = {(each.errand, each.run) for each in endings if each.outcome in FINE and each.run in finished}
    # An answered question is not the work that failed, which may still not fit.
    work = [call for call in calls if not call.is_question]
    firsts = [call for call in work if call.turn == 0 and call.answered and (call.errand, call.run) in fine]
    for ended in (each for each in endings if each.outcome not in (*FINE, "undelivered", "maybe_sent")):
        # A run is handed back again whenever it goes on, with a failure that was told when it happened.
        began, due = _began(record, ended), telling.deadline(ended.t)
        since = max((call.t for call in firsts if finished[call.run] < began), default=0)
        as_bad = _TROUBLE[_TROUBLE.index(ended.outcome) :]
        details = {each.detail for each in known if each.outcome in as_bad and since <= each.t <= due}
        clues = _clues("; ".join(details), ended, [call for call in calls if since <= call.t <= due])
        # What an edition had to leave for later it only counts, in a line below the one that says what was read.
        footers = (a.message.footer for a in record.all(Act) if a.message and since <= a.t <= due)
        is_counted = ended.outcome == "partial" and any(len(footer) > 1 for footer in footers)
        # A notice that had to wait gives the latest cause.
        later = "; ".join(each.detail for each in known if each.outcome == ended.outcome and ended.t < each.t <= due)
        is_told = telling.told(since, ended.t, clues) or telling.told(ended.t, ended.t, _clauses(later))
        if not (is_counted or is_told or _is_the_readers(record, ended)):
            yield ended.t, f"a run ended {ended.outcome} ({ended.detail}), and nobody was told"


def _is_the_readers(record: Record, ended: Ended) -> bool:
    """A reply's run owes its word to whoever asked. After a crash, `replies.unheeded` judges if they got it."""
    if ended.trigger != "reply":
        return False
    own = [seen for seen in record.seen if seen.run == ended.run]
    if ended.outcome == "partial":
        return any(isinstance(seen, Composed) and seen.message.footer for seen in own)
    errors = [seen.error for seen in own if isinstance(seen, Asked | Tried) and seen.error]
    was_killed = any(seen.errand in record.cut_short for seen in own)
    return ended.outcome == "failed" and was_killed and not any(error in ended.detail for error in errors)


def _clues(details: str, ended: Ended, calls: Sequence[Asked]) -> list[str]:
    """The cause where the world knows it, so that word of a lesser fault does not pass for word of this one."""
    if ended.outcome in ("over_budget", "over_limit") and (settings := SETTING.findall(details)):
        return settings + marks_in(details)
    if ended.outcome == "failed" and any(call.error and call.error in ended.detail for call in calls):
        return [call.error for call in calls if call.error] + marks_in(details)
    return _clauses(details)


def _clauses(details: str) -> list[str]:
    return [clause for clause in re.split(r"[;:.](?: |$)| ?[()“”] ?", details) if len(clause) > 8]


def _parked(record: Record, telling: Telling) -> Failures:
    parked = {mark for mark, state in record.listed.items() if state == "parked"}
    asked = {
        mark: call.t for call in record.all(Asked) if call.turn == 0 and not call.is_question for mark in call.marks
    }
    unnamed, counted, listed = set(parked), 0, 0
    for at, line, _ in telling.lines:
        marks = marks_in(line)
        unnamed -= {mark for mark in marks if at >= asked.get(mark, 0)}
        # A line may name some items and count the rest.
        numbers = [int(n) for n in re.findall(r"\b\d+\b", MARK.sub("", line.partition(":")[0]))]
        counted += max((n - len(marks) for n in numbers if 1 < len(marks) < n), default=0)
        # And so may the line that ends a long list.
        if listed >= _LONG_LIST and not marks and len(rest := re.findall(r"\d+", line)) == 1:
            counted += int(rest[0])
        listed = listed + 1 if marks else 0
    if len(unnamed) > counted:
        yield record.seen[-1].t, f"{', '.join(sorted(unnamed))} ended parked, and nobody was told"
