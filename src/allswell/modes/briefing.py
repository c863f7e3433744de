"""Sets a task up for the loop: its tools, its journal, and its way to the outbox."""

import asyncio
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import BaseModel, Field

from allswell import modes
from allswell.agent import permissions
from allswell.agent.spec import AgentSpec
from allswell.agent.subagents import SubAgent, children, tool_hosts
from allswell.errors import Unreadable, UsageError
from allswell.inbox.items import as_read, item_of
from allswell.inbox.recheck import targets_of
from allswell.loop.history import History
from allswell.loop.journal import Journal, Pages
from allswell.loop.loop import run_task
from allswell.loop.own_tools import TypedTool
from allswell.loop.results import ReadResult
from allswell.loop.steps import Started, Stopped
from allswell.loop.task import Helper, Task
from allswell.modes import prompts
from allswell.modes.answers import FinalAnswer, object_to
from allswell.modes.earlier import Earlier
from allswell.network import Allowlist
from allswell.outbox.effects import TaskEffects
from allswell.protocols.context import Context
from allswell.protocols.tool import BadArguments, Tool, ToolContext, ToolEntry, ToolOptions
from allswell.redaction import redact_credentials, unmask
from allswell.runtime.incidents import Fault, Incidents, key_of, of_tool
from allswell.runtime.scope import Event, Scope
from allswell.runtime.work import Work, tool_troubles
from allswell.store.rows import ItemRow, StepRow, TaskRow
from allswell.text import Json


@dataclass(frozen=True)
class Brief:
    """What a mode asks of one task."""

    system: str
    prompt: Callable[[], str]
    """Called once, when the task begins. A resumed task has its prompt in its journal."""
    own_tools: Sequence[Tool]
    object_to_text: Callable[[str, History], str | None]
    must_call: bool = False
    items: Mapping[str, ItemRow] | None = None
    """By short id."""
    subject: Sequence[ItemRow] = ()
    """The items that its effects answer, the newest last."""
    period: tuple[datetime, datetime] | None = None
    divisible: bool = False
    """A reply that is cut off ends it at once, since its items can go to smaller tasks."""
    earlier: Earlier = field(default_factory=Earlier)


async def open_tools(work: Work) -> list[Tool]:
    agent, context, attended = work.scope.agent, work.scope.context, work.run.attended
    if children(agent):  # What the sources say reaches a sub-agent too.
        permissions.refuse_risk(agent, (await every_tool(agent, context, attended)).values())
    return await owners_tools(agent, context, attended)


async def owners_tools(agent: AgentSpec, context: Context, attended: bool) -> list[Tool]:
    """One that cannot be opened fails the run: the model never runs on without it."""
    opened: dict[int, Sequence[Tool]] = context.keep("tools", dict)
    for place, entry in enumerate(agent.tools):
        if place not in opened and (attended or not isinstance(entry, ToolEntry) or entry.unattended):
            opened[place] = await _open(agent, entry, context) if isinstance(entry, ToolEntry) else [entry]
    tools = [tool for some in opened.values() for tool in some if attended or tool.options.unattended]
    permissions.refuse_risk(agent, tools)
    taken = {*modes.of(agent).own_tools, ReadResult.name, ReadAttachment.name}
    for tool in tools:
        if tool.name in taken:
            raise UsageError(f"two tools are named {tool.name}, or allswell has one of that name; rename yours")
        taken.add(tool.name)
    return tools


async def every_tool(agent: AgentSpec, context: Context, attended: bool) -> dict[str, Tool]:
    """With those of its sub-agents, under the names that they have in the outbox."""
    tools = {tool.name: tool for tool in await owners_tools(agent, context, attended)}
    for child in [tool for tool in tools.values() if isinstance(tool, SubAgent)]:
        below = await every_tool(child.agent, _context_of(child, context), attended)
        tools |= {f"{child.name}.{name}": tool for name, tool in below.items()}
    return tools


def _context_of(child: SubAgent, context: Context, *, for_its_model: bool = False) -> Context:
    agent = child.agent

    def allowed() -> Allowlist:
        return permissions.allowlist(agent) if for_its_model else Allowlist(tool_hosts(agent))

    def make() -> Context:
        own = Context(agent.name, agent.home, context.clock, allowed, agent.zone)
        context.cleanup.push_async_exit(own)
        return own

    return context.keep(("sub-agent", child.name, for_its_model), make)


async def _helpers(work: Work, context: Context, tools: Sequence[Tool]) -> dict[str, Helper]:
    return {tool.name: await _helper(work, context, tool) for tool in tools if isinstance(tool, SubAgent)}


async def _helper(work: Work, outer: Context, child: SubAgent) -> Helper:
    scope, agent, context = work.scope, child.agent, _context_of(child, outer)
    opened = await owners_tools(agent, context, work.run.attended)
    own = [FinalAnswer(agent.answer)] if agent.answer else []
    tools = toolbox(replace(scope, agent=agent), opened, own, {})

    def start(request: str) -> Started:
        system = redact_credentials(prompts.for_a_sub_agent(agent))
        prompt = f"{request}\n\n(It is {prompts.time(scope.agent, scope.now())}.)"
        return Started(system=system, prompt=prompt, tools=schemas(tools), must_call=bool(own))

    return Helper(
        context=_context_of(child, outer, for_its_model=True),
        tools=tools,
        start=start,
        object_to_text=lambda text, history: object_to(text, agent.answer),
        helpers=await _helpers(work, context, opened),
        after=functools.partial(_tell_of_fallback, work, agent.name),
    )


async def _open(agent: AgentSpec, entry: ToolEntry, context: Context) -> Sequence[Tool]:
    try:
        async with asyncio.timeout(agent.limits.time.total_seconds()):
            return await entry.open(context)
    except TimeoutError:
        raise Unreadable("a tool was still loading when limits.time ran out", "unreachable") from None


def toolbox(scope: Scope, tools: Sequence[Tool], own: Sequence[Tool], items: Mapping[str, ItemRow]) -> dict[str, Tool]:
    """Sorted, so that the request's prefix does not depend on the order in the file."""
    reading = [
        *tools,
        *([ReadAttachment(scope, items)] if any("attachments" in r.data for r in items.values()) else []),
    ]
    paging = [ReadResult(scope.agent.limits.result)] if reading else []
    return {tool.name: tool for tool in sorted([*reading, *paging, *own], key=lambda tool: tool.name)}


def schemas(tools: Mapping[str, Tool]) -> tuple[Json, ...]:
    return tuple({"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools.values())


async def run(work: Work, row: TaskRow, owners_tools: Sequence[Tool], brief: Brief) -> tuple[Stopped, History]:
    scope, agent, items = work.scope, work.scope.agent, brief.items or {}
    tools = toolbox(scope, owners_tools, brief.own_tools, items)

    def start() -> Started:
        system = redact_credentials(brief.system)
        return Started(
            system=system,
            prompt="\n\n".join([*earlier.late.values(), brief.prompt()]),
            tools=schemas(tools),
            must_call=brief.must_call,
            follows=earlier.follows,
            tells_of=tuple(earlier.late),
        )

    helpers, earlier = await _helpers(work, scope.context, owners_tools), brief.earlier
    pages = Pages(scope.lock, scope.runtime.clock, row.pk, functools.partial(_emit, work))
    journal = Journal(pages, start, earlier.steps)
    watcher = scope.runtime.watchers.get((agent.name, work.run.id))
    item = item_of(brief.subject[-1]) if brief.subject else None
    task = Task(
        agent=agent,
        context=scope.context,
        journal=journal,
        meter=work.meter,
        tools=tools,
        tool_context=ToolContext(
            agent=agent.name, run_id=work.run.id, item=item, period=brief.period, attended=work.run.attended
        ),
        effects=TaskEffects(work, row, journal.history, brief.subject),
        object_to_text=brief.object_to_text,
        at_safe_step=functools.partial(scope.at_safe_step, work.run) if watcher else scope.runtime.at_safe_step,
        on_text=watcher.write if watcher else None,
        helpers=helpers,
        divisible=brief.divisible,
    )
    stopped = journal.history.stopped
    # A crash just after a task has failed must not give it another set of turns.
    if stopped is None or stopped.reason != "task" or work.mode.resumes_failed_tasks:
        stopped = await run_task(task)
    _tell_of_fallback(work, "", stopped, journal.history)
    _tell_of_failed_tools(work, journal.history)
    return stopped, journal.history


def _tell_of_failed_tools(work: Work, history: History) -> None:
    """Now, since the task may wait for days or never end, and its run may die before it has a verdict."""
    scope, failed = work.scope, tool_troubles(history)
    if failed and not (work.run.dry_run or work.mode.is_aside):
        work.failed_tools.update(failed)
        with scope.lock.write() as tx:
            for detail, name in failed.items():
                fault = Fault(
                    scope.words("run_partial", detail=detail.rstrip(".")), scope.words("tool_works", name=name)
                )
                Incidents(scope.runtime, tx, scope.agent.name).report("run", of_tool(name), fault)


def _tell_of_fallback(work: Work, which: str, stopped: Stopped, history: History) -> None:
    """Runs go well while a fallback stands in for a retired model or a dead key, so nothing else would tell.

    `which` is the name of a sub-agent, or empty.
    """
    scope, fault = work.scope, history.covered_fault
    if fault is None or work.run.dry_run or stopped.reason in ("outage", "account"):
        return
    with scope.database.read() as tx:
        told = Incidents(scope.runtime, tx, scope.agent.name).open_now("fallback")
    told = [row for row in told if row.key == key_of("fallback", which)]
    if fault or told:
        with scope.lock.write() as tx:
            incidents = Incidents(scope.runtime, tx, scope.agent.name)
            if fault:
                incidents.report("fallback", which, scope.words("fell_back", detail=fault.rstrip(".")))
            else:
                incidents.close(told[0])


def _emit(work: Work, step: StepRow) -> None:
    work.scope.runtime.emit(Event(step.kind, step.at, work.run.agent, work.run.id, step.data, step.task))


class _Attachment(BaseModel):
    id: str = Field(description="The item's id.")
    name: str = Field(description="As listed in its attachments.")


class ReadAttachment(TypedTool):
    name = "read_attachment"
    description = "Read a text or PDF attachment of an item."
    shape = _Attachment
    options = ToolOptions.model_construct(effect="read")

    def __init__(self, scope: Scope, items: Mapping[str, ItemRow]) -> None:
        self._scope, self._items = scope, items

    def validate(self, arguments: Json) -> Json:
        row = self._items.get(super().validate(arguments)["id"])
        if row is None or arguments["name"] not in row.data.get("attachments", ()):
            raise BadArguments("no item with that id lists that attachment")
        return arguments

    async def call(self, arguments: Json, context: ToolContext) -> object:
        row = self._items[arguments["id"]]
        found = targets_of(self._scope).get((row.source, row.target))
        if found is None:
            raise Unreadable("its source has left the agent")
        return await found[0].read_attachment(self._scope.context, found[1], as_read(row), unmask(arguments["name"]))
