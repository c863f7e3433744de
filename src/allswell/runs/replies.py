"""Listens for the reader's replies and gives each a run. It has a lock of its own, so that no edition holds it up."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from allswell import modes
from allswell.agent.spec import AgentSpec
from allswell.connectors.replies import Answerable, Heard, Post, listens
from allswell.errors import Unreadable, describe
from allswell.inbox import states
from allswell.protocols.context import patience_of
from allswell.redaction import redact
from allswell.runs.due import go_on
from allswell.runs.stages import execute
from allswell.runtime.incidents import Fault, Incidents
from allswell.runtime.scope import Runtime, Scope, replies_lock
from allswell.store import notes
from allswell.store.copies import unfinished
from allswell.store.rows import REPLIES, AgentRow, CursorRow, ItemRow, RunRow
from allswell.store.transaction import Transaction
from allswell.text import fingerprint

LISTEN_EVERY = timedelta(seconds=30)
ANSWERABLE_FOR, MOST_ANSWERABLE = timedelta(days=35), 1000
# A poll fails now and then, and the next makes up for it.
TOLERATED = timedelta(minutes=15)
POLL_SECONDS, COMMANDS_TAKE_SECONDS = 90, 10


def is_wanted(runtime: Runtime, agent: AgentSpec, state: AgentRow, before_a_run: bool) -> bool:
    """What the reader said before a run must count in it, even if another process died while taking it."""
    if state.listen_at and (before_a_run or state.listen_at <= runtime.clock.now()):
        return True
    if not before_a_run or not modes.of(agent).can_be_answered:
        return False
    with runtime.database.read() as tx:
        return bool(notes.unanswered(tx, agent.name))


async def attend(runtime: Runtime, agent: AgentSpec, *, by_hand: bool = False) -> list[RunRow] | None:
    """Returns the replies' runs, or `None` if another process is at it. `by_hand` does not wait for a poll."""
    async with runtime.scope(agent, replies_lock(agent.name)) as scope:
        if scope is None:
            return None
        if not by_hand:
            await _listen(scope)
        done: list[RunRow] = []
        with scope.database.read() as tx:
            waiting = notes.unanswered(tx, agent.name)
        # Commands first: they take no time, and the next edition must find them carried out.
        for reply in sorted(waiting, key=lambda row: row.target != "commands"):
            runtime.at_safe_step()
            done += filter(None, [await _answer(scope, reply)])
        with scope.lock.write() as tx:
            state = tx.one(AgentRow, agent.name, lock=True)
            has_more = any(map(listens, agent.deliver.values())) or notes.unanswered(tx, agent.name)
            tx.change(state, listen_at=scope.now() + LISTEN_EVERY if has_more else None)
        return done


async def attend_before_a_run(runtime: Runtime, agent: AgentSpec) -> list[RunRow] | None:
    """If another process is at it, it gets the time that commands take, so that they count in this run too."""
    for _ in range(COMMANDS_TAKE_SECONDS):
        if (done := await attend(runtime, agent)) is not None:
            return done
        await runtime.clock.sleep(1)
    return None


async def _answer(scope: Scope, reply: ItemRow) -> RunRow | None:
    with scope.lock.write() as tx:
        begun = tx.get(RunRow, reply.run) if reply.run else None
        if begun is None or begun.outcome != "running":
            begun = None
            run = RunRow(id=scope.runtime.new_id(), agent=reply.agent, trigger="reply", started_at=scope.now())
            until = unfinished.forgot_until(tx)
            run = tx.add(replace(run, unsure=True) if until and reply.at < until <= scope.now() else run)
            tx.change(reply, run=run.pk)
    ended = await (go_on(scope, begun, at_once=False) if begun else execute(scope, run, is_new=True))
    with scope.lock.write() as tx:
        after = tx.one(ItemRow, reply.pk)
        if ended and after.state == "pending" and after.failures == reply.failures:
            states.failed(scope, tx, [after], ended.detail, ended.pk)
    return ended


async def _listen(scope: Scope) -> None:
    from allswell.modes.replies.taking import take

    agent, faults = scope.agent, dict[str, Fault]()
    for name, destination in agent.deliver.items():
        if not isinstance(destination, Answerable) or not (reader := destination.listens_to()):
            continue
        with scope.database.read() as tx:
            since = scope.now() - ANSWERABLE_FOR
            posts = [Post(*each) for each in notes.answerable(tx, agent.name, name, since, MOST_ANSWERABLE)]
            cursor = _cursor(scope, tx, name, fingerprint([name, destination.recipient(None), reader]))
        if not posts:
            continue
        heard = await _hear(scope, destination, posts, cursor)
        with scope.lock.write() as tx:
            tx.add_if_new(cursor)
            if isinstance(heard, Unreadable):
                tx.change(cursor, read_at=scope.now(), error=describe(heard))
                is_lasting = scope.now() - (cursor.good_at or cursor.first_at) >= TOLERATED and cursor.error
                if is_lasting or not heard.passing:
                    text = scope.words("replies_unheard", name=name, why=scope.words.why(heard))
                    cause = "outage" if heard.passing else "account"
                    faults[name] = Fault(text, scope.words("replies_heard", name=name), [cause])
                continue
            take(tx, agent.name, heard.replies, reader, name, scope.now())
            tx.change(cursor, cursor=heard.cursor, read_at=scope.now(), good_at=scope.now(), error=None)
            for warning in heard.warnings:
                text = scope.words("source_warning", name=name, warning=redact(warning))
                Incidents(scope.runtime, tx, agent.name).note("loss", fingerprint(text), text)
    with scope.lock.write() as tx:
        Incidents(scope.runtime, tx, agent.name).match("replies", faults)


def _cursor(scope: Scope, tx: Transaction, name: str, target: str) -> CursorRow:
    agent, now = scope.agent.name, scope.now()
    blank = CursorRow(agent=agent, source=REPLIES, target=target, label=f"replies at {name}", first_at=now, read_at=now)
    return tx.get(CursorRow, agent, REPLIES, target) or blank


async def _hear(scope: Scope, destination: Answerable, posts: list[Post], cursor: CursorRow) -> Heard | Unreadable:
    try:
        with patience_of(scope.context).lasting(timedelta(seconds=POLL_SECONDS)):
            async with asyncio.timeout(POLL_SECONDS):
                return await destination.hear(scope.context, posts, cursor.cursor or {})
    except TimeoutError:
        return Unreadable(f"no answer within {POLL_SECONDS}s", "unreachable")
    except Exception as error:
        return error if isinstance(error, Unreadable) else Unreadable(describe(error))
