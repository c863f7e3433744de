"""What the owner was told, read as they would read it, and the failures that they never heard of."""

import functools
import re
from collections.abc import Iterator

from allswell.outcomes import is_trouble
from allswell.testing.simulation.scenario import marks_in
from allswell.testing.simulation.stand_ins import alerts_name
from allswell.testing.simulation.timeline import HOUR
from allswell.testing.simulation.world import Act, Composed, Ended, Pinged, Read, Struck, World
from allswell.wording import Words, catalogue

PROMPTLY = HOUR
# The phrases by which the owner may learn of each outcome.
_SAYS = {
    "partial": ("run_partial", "unreadable", "read_in_part", "parked", "unchecked", "backlog", "tool_failed"),
    "undelivered": ("undelivered", "maybe_sent"),
    "maybe_sent": ("maybe_sent", "repeats"),
    "over_budget": ("run_over_budget",),
    "over_limit": ("run_over_limit", "parked"),
    "stuck": ("run_stuck",),
    "failed": ("run_failed", "unreadable", "not_carried_out", "expired", "parked"),
}


@functools.cache
def _pattern(language: str, phrases: tuple[str, ...], name: str) -> re.Pattern[str]:
    def fill(piece: str) -> str:
        return re.escape(name) if piece == "{name}" and name else ".*" if piece.startswith("{") else re.escape(piece)

    templates = (catalogue(language)["phrases"][phrase] for phrase in phrases)
    return re.compile("|".join("".join(map(fill, re.split(r"(\{.*?\})", t))).removeprefix(".*") for t in templates))


class Telling:
    def __init__(self, world: World) -> None:
        agent = world.scenario.agent
        self.words, self._language = Words(agent.language, agent.zone), agent.language
        self._alerts, recovered = alerts_name(agent), self.words("recovered")
        # Each line that code wrote to the owner: when it arrived, and whether as something that is over.
        self._lines: list[tuple[float, str, bool]] = []
        for act in world.all(Act):
            if act.message and not act.message.origin:
                self._lines += [(act.t, line, False) for line in act.message.footer]
                for section in act.message.sections:
                    lines = [line.text for line in section.lines] if act.message.kind == "notice" else [section.heading]
                    self._lines += [(act.t, line, section.heading == recovered) for line in lines]
        hindrances = (f"destination {self._alerts}", "machine", "disk", "process", "clock")
        self._hindered = [each.t for each in world.all(Struck) if each.subject in hindrances]
        self._hindered += [edge for s in world.scenario.spells if s.subject == "clock" for edge in (s.start, s.end)]

    def phrase(self, *phrases: str, name: str = "") -> re.Pattern[str]:
        return _pattern(self._language, phrases, name)

    def after(self, pattern: re.Pattern[str], t: float) -> list[str]:
        return [line for at, line, _ in self._lines if at >= t and pattern.search(line)]

    def knew(self, pattern: re.Pattern[str], t: float) -> bool:
        """They had been told and not since heard that it was over, or were told as soon as a notice could go."""
        mentions = [(at, over) for at, line, over in self._lines if pattern.search(line)]
        before = [(at, not over) for at, over in mentions if at < t]
        told = next((at for at, _ in mentions if at >= t - PROMPTLY), None)
        if before and max(before)[1]:
            return True
        return told is not None and (
            told <= t + PROMPTLY or any(t - 2 * PROMPTLY <= at <= told for at in self._hindered)
        )


def silences(world: World, telling: Telling) -> Iterator[str]:
    yield from _false_comfort(world, telling)
    if world.scenario.agent.alerts is None:
        return  # Whoever started the run was handed its outcome.
    for read in world.all(Read):
        # A read whose process died is made again, and only that one counts.
        pattern = telling.phrase("unreadable", "read_in_part", name=read.source)
        if read.failed and read.errand not in world.cut_short and not telling.knew(pattern, read.t):
            yield f"{read.source} could not be read on {world.date(read.t):%a %d %b}, and nobody was told"
    for ended in world.all(Ended):
        outcome = ended.run.outcome
        if is_trouble(outcome) and not telling.knew(telling.phrase(*_SAYS[outcome]), ended.t):
            yield f"a run ended {outcome} on {world.date(ended.t):%a %d %b} ({ended.run.detail}), and nobody was told"
    parkings = telling.after(telling.phrase("parked", "needs_person"), 0)
    named = marks_in(" ".join(parkings))
    for mark, state in world.listed.items():
        # A notice names five items and counts the rest.
        if state == "parked" and mark not in named and not any(", …" in line for line in parkings):
            yield f"{mark} was parked, and nobody was told"


def _false_comfort(world: World, telling: Telling) -> Iterator[str]:
    failing: dict[str, Read | None] = {}
    for seen in world.record:
        if isinstance(seen, Read):
            failing[seen.source] = seen if seen.failed else None
        elif isinstance(seen, Composed) and seen.message.body == telling.words("all_clear") and any(failing.values()):
            yield f"an all-clear was written on {world.date(seen.t):%a %d %b}, when a source could not be read"
        elif isinstance(seen, Pinged) and seen.signal == "success":
            unread = [read.source for read in failing.values() if read and read.errand == seen.errand]
            if unread:
                yield f"the ping said success on {world.date(seen.t):%a %d %b}, when {unread[0]} could not be read"
