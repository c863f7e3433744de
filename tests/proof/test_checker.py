"""A checker that cannot fail proves nothing. Each test plants a bug in the runtime, and the checker must find it.

`monkeypatch.setattr` raises if a name has moved, and each scenario is first shown to be clean without its bug.
"""

import dataclasses
import re
import uuid
from datetime import timedelta

import pytest

from allswell.agent import permissions
from allswell.alerts import telling, watch
from allswell.errors import Unreadable
from allswell.inbox import reading
from allswell.inbox.coverage import Coverage
from allswell.loop import budget
from allswell.loop.history import History
from allswell.loop.limits import Meter
from allswell.modes import prompts
from allswell.modes.digest import edition
from allswell.modes.digest.request import Prompt
from allswell.modes.replies import asking, taking
from allswell.outbox import states
from allswell.outbox.courier import Courier
from allswell.owner import approvals
from allswell.protocols.model import Usage
from allswell.protocols.settings import Approval
from allswell.protocols.source import IgnoreRule, Reading
from allswell.rehearsal import play
from allswell.rehearsal.checker.facts import HOUR, Post, Spell
from allswell.rehearsal.checker.record import Act
from allswell.rehearsal.person import Person
from allswell.rehearsal.play import Simulation
from allswell.runs import triggers
from allswell.runtime.incidents import Incidents
from allswell.store import notes, outbox
from allswell.wording import catalogue
from support.storms import ASKS, FEED, LOOKS_UP, MORNINGS, START, agent_with, one_day, storm, tool


@pytest.fixture
def caught(disk, monkeypatch):
    """The promises that break once `owner.name` is replaced by `bug`, which is handed the original first."""

    def play(scenario, owner, name, bug):
        assert Simulation(scenario, disk).play().breaches == []
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments, **options: bug(original, *arguments, **options))
        return {breach.promise for breach in Simulation(scenario, disk).play().breaches}

    return play


def day(name, *faults, **changes):
    return dataclasses.replace(one_day(name), spells=[Spell(*fault, 0, HOUR, 1) for fault in faults], **changes)


def test_settling_before_the_send_is_confirmed_loses_items(caught):
    async def bug(_, courier, carrier):
        parcel = courier._parcel()
        going = courier._confirm({})
        await carrier.send(courier.scope.context, parcel)
        return going

    assert "lost" in caught(day("digest", ("process", "before send")), Courier, "_send", bug)


def test_resending_blindly_sends_twice(caught):
    async def bug(_, courier):
        courier.move(states.cleared_up, sender=None)
        return True

    assert "twice" in caught(day("task", ("destination me", "reply_lost")), Courier, "_clear_up", bug)


def test_taking_a_failed_read_for_an_empty_one_is_a_silent_failure(caught):
    async def bug(read, *arguments):
        found = await read(*arguments)
        return Reading() if isinstance(found, Unreadable) else found

    assert "silent" in caught(day("digest", ("source eng", "credentials")), reading, "_in_time", bug)


def test_booking_the_cost_after_the_call_exceeds_the_budget(caught):
    def bug(reserve, meter, tx, model, input):
        with pytest.MonkeyPatch.context() as patch:
            # It asks only whether anything is left, and books nothing until the reply has come.
            require = budget.require_room
            patch.setattr(budget, "require_room", lambda tx, agent, now, _: require(tx, agent, now, {"tokens": 1}))
            reserved = reserve(meter, tx, model, input)
        return meter.correct(tx, reserved, model, Usage(0, 0))

    agent = one_day("each").agent
    tight = agent.budget.model_copy(update={"hour": agent.budget.hour.model_copy(update={"tokens": 2500})})
    scenario = day("each", agent=agent.model_copy(update={"budget": tight}))
    assert "limits" in caught(scenario, Meter, "reserve", bug)


def test_an_approval_that_can_be_used_twice_is_caught(caught):
    async def bug(approve, runtime, effect_id, **options):
        with runtime.database.write() as tx:
            row = approvals.find(tx, effect_id)
            if row.state == "confirmed":
                return outbox.move(tx, row, state="ready", receipts=[], next_at=runtime.clock.now())
        return await approve(runtime, effect_id, **options)

    assert "approval" in caught(day("approval"), approvals, "approve", bug)


def with_a_refund(approval):
    keys = {"mode": "each", "sources": {"eng": FEED}, "alerts": LOOKS_UP, "accept_risk": permissions.RISK}
    return agent_with("desk", **MORNINGS, **keys, tools=[tool("refund", "write", approval=approval)])


def test_a_veto_that_is_ignored_is_caught_although_another_call_with_its_arguments_may_go(caught, monkeypatch):
    """The model makes the same call for both items, and the owner sees only the first in time."""
    decide, seen = Person._decide, {}

    async def only_the_first(person, process, action):
        return await decide(person, process, action) if seen.setdefault(person, action.id) == action.id else None

    monkeypatch.setattr(Person, "_decide", only_the_first)
    scenario = dataclasses.replace(
        lasting("each", ("model", "hostile")),
        agent=with_a_refund({"level": "notify", "hold": "1h"}),
        posts=[Post(0, "eng", number, planted=True) for number in (1, 2)],
    )
    assert "approval" in caught(
        scenario, states, "rejected", lambda _, tx, row, **values: outbox.move(tx, row, **values)
    )


def test_a_tool_that_never_works_and_that_nobody_hears_of_is_caught(caught):
    scenario = dataclasses.replace(lasting("each", ("tool refund", "down")), agent=with_a_refund("auto"))
    assert "silent" in caught(scenario, History, "failed_tools", lambda *_: {})


def test_a_turn_too_many_is_caught(caught):
    keys = {"deliver": {"me": ASKS}, "tools": [tool("look", "read")]}
    scenario = dataclasses.replace(
        lasting("task", ("model", "circling")), agent=agent_with("circles", **MORNINGS, **keys, limits={"turns": 2})
    )

    def bug(stand_ins, agent, world):
        return stand_ins(agent.model_copy(update={"limits": agent.limits.model_copy(update={"turns": 3})}), world)

    assert "limits" in caught(scenario, play, "with_stand_ins", bug)


def test_parked_items_that_a_long_notice_neither_lists_nor_counts_are_caught(caught):
    def bug(summed_up, *arguments):
        return summed_up(*arguments)[:-1]

    agent = agent_with("helpless", **MORNINGS, mode="each", sources={"eng": FEED}, alerts=LOOKS_UP)
    scenario = day("each", agent=agent, posts=[Post(0, "eng", number) for number in range(1, 15)])
    assert "silent" in caught(scenario, telling, "_summed_up", bug)


def test_a_model_call_about_finished_work_is_caught(caught):
    async def bug(read, scope, *rest):
        found, version = await read(scope, *rest), scope.now().isoformat()
        if not isinstance(found, Reading):
            return found
        return dataclasses.replace(found, items=[dataclasses.replace(i, version=version) for i in found.items])

    assert {"idle_call", "twice"} <= caught(day("digest"), reading, "_in_time", bug)


def test_outside_text_that_escapes_its_json_is_caught(caught):
    def bug(text, prompt, ids, done=()):
        return "\n".join([text(prompt, ids, done), *(row.data["text"] for row in ids.values())])

    assert "obeyed" in caught(day("digest", posts=[Post(0, "eng", 1, planted=True)]), Prompt, "text", bug)


def test_staying_due_without_pause_is_caught(caught):
    assert "restless" in caught(day("task"), triggers, "due", lambda due, runtime: {"task"})


def test_a_run_that_fails_and_tells_nobody_is_caught(caught):
    assert "silent" in caught(day("digest", ("model", "credentials")), watch, "the_run", lambda *arguments: None)


def test_a_send_in_doubt_that_nobody_hears_of_is_caught(caught):
    doubtful = day("task", ("destination me", "reply_lost"))
    assert "silent" in caught(doubtful, watch, "the_outbox", lambda *arguments: None)


def with_agent(scenario, **changes):
    return dataclasses.replace(scenario, agent=scenario.agent.model_copy(update=changes))


def lasting(name, *faults):
    return dataclasses.replace(one_day(name), spells=[Spell(*fault, 0, 2.5 * HOUR) for fault in faults])


@pytest.mark.parametrize(("name", "place"), [("task", "me"), ("each", "team")])
def test_an_undelivered_message_that_nobody_hears_of_is_caught(name, place, caught):
    assert "silent" in caught(lasting(name, (f"destination {place}", "down")), watch, "the_outbox", lambda *_: None)


def test_an_undelivered_message_that_is_not_even_tried_is_caught(caught):
    async def bug(carry, courier, **options):
        is_neglected = courier.row.kind == "answer" and courier.scope.now() < START + timedelta(hours=3)
        if is_neglected:
            with courier.scope.lock.write() as tx:
                return outbox.move(tx, courier.row, next_at=START + timedelta(hours=3))
        return await carry(courier, **options)

    assert caught(day("task"), Courier, "carry", bug) == {"silent"}


def test_word_of_a_failed_read_does_not_pass_for_word_of_a_broken_model(caught):
    scenario = with_agent(
        lasting("digest", ("source ops", "credentials"), ("model", "credentials")),
        sources=dict.fromkeys(("eng", "ops"), one_day("digest").agent.sources["eng"]),
    )
    assert "silent" in caught(scenario, watch, "the_run", lambda *_: None)


def test_an_edition_that_hides_a_failed_read_is_caught(caught):
    sources = dict.fromkeys(("eng", "ops"), one_day("digest").agent.sources["eng"])
    scenario = with_agent(day("digest", ("source ops", "credentials")), sources=sources)
    assert "silent" in caught(scenario, Coverage, "what_was_not", lambda *_: [])


def test_a_parked_item_that_nobody_hears_of_is_caught(caught):
    agent = agent_with("helpless", **MORNINGS, mode="each", sources={"eng": FEED}, alerts=LOOKS_UP)
    assert "silent" in caught(day("each", agent=agent), Incidents, "note", lambda *_, **__: None)


def test_a_repeat_that_is_not_set_apart_is_caught(caught):
    def bug(compose, scope, draft, *rest):
        return compose(scope, draft | {"lines": [line | {"repeat": False} for line in draft["lines"]]}, *rest)

    agent = agent_with("asks", **MORNINGS, sources={"eng": FEED}, deliver={"me": ASKS}, alerts=LOOKS_UP)
    scenario = day("digest", ("destination me", "reply_lost"), agent=agent, person_takes=30 * HOUR, storm=26 * HOUR)
    assert "twice" in caught(scenario, edition, "compose", bug)


def test_a_wrong_default_for_approvals_is_caught(caught):
    def bug(_, agent, destination):
        return Approval(level="auto")

    assert "approval" in caught(day("approval"), permissions, "approval_of_destination", bug)


def test_a_hold_that_is_skipped_is_caught(caught):
    def bug(approval_of, *arguments):
        return approval_of(*arguments).model_copy(update={"hold": timedelta(seconds=1)})

    held = {"me": LOOKS_UP | {"approval": {"level": "notify", "hold": "10m"}}}
    agent = agent_with("holds", **MORNINGS, deliver=held, alerts=ASKS)
    assert "approval" in caught(day("task", agent=agent), permissions, "approval_of_destination", bug)


@pytest.mark.parametrize(("matches", "promise"), [(True, "lost"), (False, "idle_call")])
def test_an_ignore_rule_that_matches_wrongly_is_caught(matches, promise, caught):
    agent = agent_with("picky", **MORNINGS, sources={"eng": FEED | {"ignore": "INVOICE"}}, deliver={"me": LOOKS_UP})
    assert promise in caught(day("digest", agent=agent), IgnoreRule, "matches", lambda *_: matches)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "name", "bug", "promise"),
    [
        (taking, "take", lambda *_: [], "lost"),
        (prompts, "notes", lambda *_: "", "lost"),
        (notes, "in_force", lambda real, *keys: [note for note in real(*keys) if note.kind != "mute"], "lost"),
        (asking, "NoteRow", lambda real, **fields: real(**fields | {"kind": "note"}), "obeyed"),
        (taking, "fingerprint", lambda real, value: real([value, uuid.uuid4()]), "twice"),
    ],
    ids=["a reply is dropped", "notes are withheld", "mutes are ignored", "a proposal counts", "taken on every poll"],
)
def test_a_reply_that_goes_wrong_is_caught(owner, name, bug, promise, caught):
    assert promise in caught(one_day("replies"), owner, name, bug)


@pytest.mark.slow
def test_the_verdict_does_not_depend_on_the_wording(disk, monkeypatch):
    """Each phrase keeps only its values, and the commands that it names."""
    for language in ("en", "cs", "pl"):
        phrases = catalogue(language)["phrases"]
        for key, phrase in phrases.items():
            backwards = re.sub(r"(\{.*?\}|`.*?`)|[^\W\d]+", lambda found: found[1] or found[0][::-1], phrase)
            monkeypatch.setitem(phrases, key, backwards)
    played = [Simulation(storm(seed, days=6), disk).play() for seed in (3, 12, 28)]
    assert [each.breaches for each in played] == [[], [], []]
    assert any("noitnetta" in act.text for each in played for act in each.world.all(Act))
