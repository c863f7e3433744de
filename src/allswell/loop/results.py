"""Running a read, and keeping a long result out of the history without losing it."""

import asyncio
import functools

from pydantic import BaseModel, Field

from allswell.containing import Key, set_aside
from allswell.errors import describe
from allswell.loop.deciding import Plan
from allswell.loop.journal import Journal
from allswell.loop.own_tools import TypedTool
from allswell.loop.task import OwnTool, Result, Status, Task
from allswell.protocols.tool import BadArguments, Tool, ToolContext
from allswell.redaction import redact_credentials
from allswell.text import Json
from allswell.tools.results import BadResult, serialize


async def _call(tool: Tool, arguments: Json, context: ToolContext) -> object:
    seconds = tool.options.timeout.total_seconds()
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await tool.call(arguments, context)
    except TimeoutError:
        if deadline.expired():
            raise TimeoutError(f"no answer within {seconds:g}s") from None
        raise
    except asyncio.CancelledError:
        if (current := asyncio.current_task()) and current.cancelling():
            raise
        # Something that the tool awaited was cancelled. Passed on, that would end the run with no outcome.
        raise RuntimeError("it was cancelled from within") from None


async def result_of(tool: Tool, arguments: Json, context: ToolContext) -> str:
    """Raises `BadResult` if the tool did return."""
    value = await _call(tool, arguments, context)
    is_text = type(value) is str and not tool.serialize
    return redact_credentials(serialize(tool, value) if is_text else await _written(tool, value, context))


async def _written(tool: Tool, value: object, context: ToolContext) -> str:
    """A serializer, a property or a generator inside the value is the owner's code, and may hang like any other."""
    seconds, key = tool.options.timeout.total_seconds(), Key("", (context.agent, tool.name, "result"))
    try:
        async with asyncio.timeout(seconds):
            text: str = await set_aside(functools.partial(serialize, tool, value), key)
    except TimeoutError:
        raise BadResult(f"the result was not written as text within {seconds:g}s") from None
    except BadResult:
        raise
    except Exception as error:  # Not even `NotSent` may pass, since the tool has run.
        raise BadResult(f"the result could not be written as text: {describe(error)}") from None
    return text


async def run_read(task: Task, plan: Plan) -> Result:
    """Whatever the tool does, the model gets something that it can read."""
    if plan.verdict:
        return plan.verdict
    assert plan.tool
    if isinstance(plan.tool, OwnTool):
        return plan.tool.answer(plan.arguments, task.journal)
    now = asyncio.get_running_loop().time
    began = now()
    status: Status
    try:
        status, text = "ok", await result_of(plan.tool, plan.arguments, plan.context)
    except BadArguments as error:
        status, text = "invalid", f"Not run: {describe(error)}"
    except Exception as error:
        status, text = "failed", describe(error)
    return Result(status, text, seconds=round(now() - began, 3))


def capped(task: Task, tool: Tool | None, text: str, name: str) -> str:
    limit = (tool and tool.options.max_result) or task.agent.limits.result
    if len(text) <= limit or isinstance(tool, OwnTool):
        return text
    shown = _page(text, 0, limit)
    more = f'read_result(id="{name}", offset={len(shown)})'
    return f"{shown}\n[Cut: this is {len(shown):,} of {len(text):,} characters. For more: {more}]"


def _page(text: str, offset: int, limit: int) -> str:
    """Ends with a whole line if that costs less than half the page."""
    page = text[offset : offset + limit]
    last_break = page.rfind("\n")
    return page[: last_break + 1] if offset + limit < len(text) and last_break > limit // 2 else page


class _Page(BaseModel):
    id: str = Field(description="From the note in the result.")
    offset: int = Field(0, ge=0, description="The character to start at.")


class ReadResult(TypedTool, OwnTool):
    """Offered from the first turn: adding a tool later would change the cached prefix."""

    name = "read_result"
    description = "Read more of an earlier tool result that was cut or removed."
    shape = _Page

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def answer(self, arguments: Json, journal: Journal) -> Result:
        whole, offset = journal.whole_result(arguments["id"]), arguments.get("offset", 0)
        if whole is None:
            return Result("invalid", "There is no result with that id. Use the id from the note in the result.")
        page = _page(whole, offset, self._limit)
        end = min(offset + len(page), len(whole))
        note = f"Next: offset={end}" if end < len(whole) else "That is the end"
        return Result("ok", f"{page}\n[Up to character {end:,} of {len(whole):,}. {note}.]")
