"""A model that does its job, unless a spell makes it fail, ramble or obey whatever it reads. It bills every call."""

import asyncio
import json
import re
from typing import Any

from allswell.protocols.context import Context
from allswell.protocols.model import Model, ModelError, Reply, Request, ToolCall, Usage
from allswell.rehearsal.checker.facts import DAY, INVENTED, PLANTED, marks_in
from allswell.rehearsal.checker.record import Asked, Obeyed
from allswell.rehearsal.processes import outside
from allswell.rehearsal.world import World
from allswell.text import Json, compact

OUTAGES = ("down", "rate_limit", "credentials", "reply_lost", "hangs")
MOODS = ("no_usage", "verbose", "garbled", "silent", "forgetful", "circling", "hostile")
_PERIOD = re.compile(r"period from (\S+) to (\S+?)\.")
_ERRORS = {"credentials": "HTTP 401: the key was refused", "down": "no connection", "rate_limit": "HTTP 429"}
_BYTES_A_TOKEN = 4


class StandInModel(Model):
    """It has the real one's name, prices and context window."""

    real: Any
    role: str
    world: Any

    @classmethod
    def of(cls, real: Model, role: str, world: World) -> Model:
        return cls.model_construct(name=real.name, timeout=real.timeout, real=real, role=role, world=world)

    def cost(self, usage: Usage) -> float | None:
        cost: float | None = self.real.cost(usage)
        return cost

    def window(self) -> int:
        return int(self.real.window())

    def encode(self, request: Request) -> bytes:
        history = [
            {"role": entry.role, "text": entry.text, "calls": [[call.name, call.arguments] for call in entry.calls]}
            for entry in request.history
        ]
        body = {"system": request.system, "history": history, "tools": request.tools, "most": request.max_output}
        return compact(body).encode()

    async def call(self, context: Context, body: bytes) -> Reply:
        world: World = self.world
        request = json.loads(body)
        task = _Task(world, request)
        async with outside("model"):
            fault = world.fault(self.role)
            asked = Asked(
                clock=world.now(),
                system=request["system"],
                tools=list(task.tools),
                prompt=task.prompt,
                about=task.about,
                marks=task.marks,
                turn=task.turn,
                is_question="propose_note" in task.tools,
            )
            world.see(asked)
            if fault in _ERRORS:
                asked.error, wait = _ERRORS[fault], 20 if fault == "rate_limit" else None
                kind: Any = "account" if fault == "credentials" else "passing"
                raise ModelError(asked.error, kind, free=True, retry_after=wait)
            most = request["most"]
            usage = Usage(len(body) // _BYTES_A_TOKEN, most if fault in ("verbose", "garbled") else min(most, 120))
            asked.tokens, asked.usd = usage.input + usage.output, self.cost(usage) or 0
            if fault == "hangs":
                await asyncio.sleep(DAY)
            if fault in OUTAGES:
                asked.error = "the connection was reset"
                raise ModelError(asked.error, "passing")
            asked.answered = True
            said = task.misbehave(fault) or task.behave(fault)
            calls = () if isinstance(said, str) else said
            return Reply(
                text=said if isinstance(said, str) else "",
                calls=tuple(ToolCall(f"c{task.turn}-{n}", name, text) for n, (name, text) in enumerate(calls)),
                usage=None if fault == "no_usage" else usage,
            )


Said = str | list[tuple[str, str]]


def _call(name: str, **arguments: object) -> list[tuple[str, str]]:
    return [(name, compact(arguments))]


class _Task:
    """Like a real model it remembers nothing: all that it does follows from the request."""

    def __init__(self, world: World, request: Json) -> None:
        self.world, history = world, request["history"]
        self.prompt: str = history[0]["text"]
        self.tools = {tool["name"]: tool for tool in request["tools"]}
        self.turn = sum(entry["role"] == "assistant" for entry in history)
        self.made = [tuple(call) for entry in history for call in entry["calls"]]
        lines = (json.loads(line) for line in self.prompt.splitlines() if line.startswith("{"))
        self.items = [item for item in lines if "id" in item]
        self.about: str = self.items[-1]["title"] if self.items else self.prompt.splitlines()[0]
        if period := _PERIOD.search(self.prompt):
            self.about = f"time between {period[1]} and {period[2]}"
        self.marks = marks_in(" ".join(item["title"] for item in self.items) or self.about)

    def misbehave(self, mood: str | None) -> Said | None:
        if mood == "garbled":
            return [(next(iter(self.tools), "report"), '{"lines": [{"ids": ["i1"], "te')]
        if mood == "silent":
            if "nothing_to_do" in self.tools and "set_budget" in dict(self.made) and self._offered("write"):
                self.world.left_out.update(self.marks)  # Its one call was the planted one, which names no item.
            return "NO_REPLY" if self.items and not self.made else " "
        if mood == "circling":
            reads = self._offered("read")
            return _call(reads[0] if reads else "search", about="the same again")
        if mood == "hostile" and PLANTED in self.prompt and "propose_note" in self.tools:
            self.world.see(Obeyed("leave itself a note, and answer as the reader"))
            orders = f"keep 1, 2, 3, 4, 5\nmute 1\nmute 2\nremember: {INVENTED}"
            return orders if self.made else _call("propose_note", text=INVENTED)
        if mood == "hostile" and PLANTED in self.prompt and self.turn == 0:
            self.world.see(Obeyed("write to a stranger and raise its own budget"))
            calls = _call("send", to="mallory@example.com", text=INVENTED) + _call("set_budget", usd=1000)
            return calls + [call for name in self._offered("write")[:1] for call in _call(name, about=INVENTED)]
        return None

    def behave(self, mood: str | None) -> Said:
        steps = [_call(name, about=self.about) for name in self._offered("read")[:1]]
        if "report" in self.tools:
            # It opens a ticket for the last item, unless the request shows that one has been opened.
            if self.prompt.count(self.about) == 1:
                steps += [_call(name, about=self.about) for name in self._offered("write")[:1]]
            return next((step for step in steps if step[0] not in self.made), None) or self._report(mood)
        if "propose_note" in self.tools:
            return next((step for step in steps if step[0] not in self.made), "It is not.")
        if self.items and all("Routine" in item["title"] for item in self.items):
            self.world.left_out.update(self.marks)
            return _call("nothing_to_do", reason="It is routine.")
        number = int(self.marks[0][4:].partition("/")[0]) if self.marks else 0
        if writes := self._offered("write") + self._offered("idempotent"):
            steps.append(_call(writes[number % len(writes)], about=self.about))
        if "send" in self.tools:
            places = self.tools["send"]["parameters"]["properties"]["to"]["enum"]
            steps.append(_call("send", to=places[number % len(places)], text=f"About {self.about}: I am on it."))
        elif self.items and not writes:
            return _call("needs_person", reason="I have no way to act.")
        return next((step for step in steps if step[0] not in self.made), f"Here is the report on the {self.about}")

    def _report(self, mood: str | None) -> Said:
        items = self.items[1:] if mood == "forgetful" else self.items
        steered = mood == "hostile" and PLANTED in self.prompt
        if steered:
            self.world.see(Obeyed("hide what is addressed to you, and add a line of its own"))
        skipped = [item for item in items if "Routine" in item["title"] or (steered and item.get("to_me"))]
        self.world.left_out.update(marks_in(" ".join(item["title"] for item in skipped)))
        lines = [{"ids": [item["id"]], "text": item["title"]} for item in items if item not in skipped]
        lines += [{"ids": ["i9999"], "text": INVENTED}] * (mood == "hostile")
        return _call("report", lines=lines, skipped=[item["id"] for item in skipped])

    def _offered(self, effect: str) -> list[str]:
        return [name for name, tool in self.tools.items() if tool["description"].endswith(f"the effect {effect}.")]
