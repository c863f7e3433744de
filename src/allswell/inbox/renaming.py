"""A source that gets another key in the agent file, with the same settings, takes its state along."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from allswell.agent.spec import AgentSpec
from allswell.runtime.incidents import key_of
from allswell.runtime.scope import Scope
from allswell.store import inbox, incidents
from allswell.store.rows import AgentRow, CursorRow
from allswell.store.transaction import Transaction
from allswell.text import fingerprint


def is_behind(agent: AgentSpec, state: AgentRow) -> bool:
    return not agent.source_hashes.items() <= (state.sources or {}).items()


def catch_up(scope: Scope, state: AgentRow | None) -> None:
    """Before any run reads. Not every way in enrols, and one would take a renamed source for a new one."""
    if state and is_behind(scope.agent, state):
        with scope.lock.write() as tx:
            follow(tx, scope.agent, tx.one(AgentRow, state.name, lock=True), only_to_move=True)


def follow(tx: Transaction, agent: AgentSpec, state: AgentRow, only_to_move: bool = False) -> AgentRow:
    """Call it with the agent's row locked."""
    if not is_behind(agent, state):
        return state
    cursors, stored = inbox.cursors_of(tx, agent.name).values(), state.sources or {}
    moves = _by_targets(agent, cursors) if state.sources is None else _pairs(stored, agent.source_hashes)
    if only_to_move and not moves:
        return state
    # What an earlier source has left under a key that is now taken must not pass for the newcomer's.
    taken = {*stored, *(cursor.source for cursor in cursors)}
    for name in taken.intersection(moves.values()).difference(moves):
        moves[name] = _unused(name, taken)
    _move_faults(tx, agent.name, moves, cursors)
    inbox.rename_sources(tx, agent.name, moves)
    return tx.change(
        state, sources={moves.get(name, name): each for name, each in stored.items()} | agent.source_hashes
    )


def add_cursor(tx: Transaction, blank: CursorRow) -> CursorRow:
    """The stored one. If a source that had this key before reads the same target, their items are kept apart."""
    if tx.add_if_new(blank):
        others = inbox.former_names(tx, blank.agent, blank.target)
        return tx.change(blank, known_as=_unused(blank.source, others)) if blank.source in others else blank
    return tx.one(CursorRow, blank.agent, blank.source, blank.target)


def _move_faults(tx: Transaction, agent: str, moves: Mapping[str, str], cursors: Iterable[CursorRow]) -> None:
    """Under its old key, a fault that lasts would be told as over."""
    parts = ("", ":silent", *{f":{cursor.target}" for cursor in cursors})
    keys = {key_of("source", old + part): key_of("source", new + part) for old, new in moves.items() for part in parts}
    faults = [row for row in incidents.still_open(tx, agent) if row.key in keys] if moves else []
    for row in faults:
        tx.change(row, key=f"moving {row.pk}")  # Two may swap, and only one with a key can be open.
    for row in faults:
        tx.change(row, key=keys[row.key])


def _unused(name: str, taken: set[str]) -> str:
    return next(free for number in itertools.count(1) if (free := f"{name} ({number})") not in taken)


def _pairs(before: Mapping[str, Hashable], now: Mapping[str, Hashable]) -> dict[str, str]:
    """The new key for each old one whose value has moved there."""
    vacated = defaultdict(list)
    for name, value in before.items():
        if now.get(name) != value:
            vacated[value].append(name)
    return {vacated[value].pop(0): name for name, value in now.items() if before.get(name) != value and vacated[value]}


def _by_targets(agent: AgentSpec, cursors: Iterable[CursorRow]) -> dict[str, str]:
    """The first format stored no settings. There, what the last run read tells, if it leaves no doubt."""
    last = max((cursor.read_at for cursor in cursors), default=None)
    read = defaultdict(set)
    for cursor in cursors:
        if cursor.read_at == last:
            read[cursor.source].add(cursor.target)
    before = {name: frozenset(targets) for name, targets in read.items()}
    now = {name: frozenset(map(fingerprint, source.targets())) for name, source in agent.sources.items()}
    changed = [value for name, value in (before.items() ^ now.items())]
    return {old: new for old, new in _pairs(before, now).items() if changed.count(before[old]) == 2}
