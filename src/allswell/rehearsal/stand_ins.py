"""Sources, destinations and tools that keep their owner's settings and touch nothing but the simulated world."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

from allswell.agent.spec import AgentSpec
from allswell.connectors import replies
from allswell.connectors.webhook.source import WebhookSource
from allswell.errors import NotSent, Unreadable
from allswell.protocols.context import Context
from allswell.protocols.destination import Destination, Found, Message, Parcel, WhenUnclear
from allswell.protocols.source import Item, Reading, Source
from allswell.protocols.tool import BadArguments, Tool, ToolContext, ToolOptions
from allswell.rehearsal.checker.facts import DAY, HOUR, Post
from allswell.rehearsal.checker.record import Act, Composed, Read, Tried
from allswell.rehearsal.model import StandInModel
from allswell.rehearsal.processes import outside
from allswell.rehearsal.reader import replies_to
from allswell.rehearsal.world import World
from allswell.text import Json, fingerprint

SOURCE_FAULTS = ("down", "credentials", "rate_limit", "hangs", "cannot_check")
DESTINATION_FAULTS = ("down", "rate_limit", "refuses", "reply_lost", "request_lost", "hangs", "no_history")
TOOL_FAULTS = ("down", "reply_lost", "request_lost", "hangs")
_OVERLAP = 2
_ERRORS = {"down": "HTTP 503", "credentials": "HTTP 401", "rate_limit": "HTTP 429", "refuses": "HTTP 400"}


def with_stand_ins(agent: AgentSpec, world: World) -> AgentSpec:
    """The owner's `check` and `answer` are their own code, and are left out."""
    deliver = {name: StandInDestination.of(real, name, world) for name, real in agent.deliver.items()}
    alerts = agent.alerts and (deliver.get(alerts_name(agent)) or StandInDestination.of(agent.alerts, "alerts", world))
    parts = {
        "model": agent.model and StandInModel.of(agent.model, "model", world),
        "fallback": agent.fallback and StandInModel.of(agent.fallback, "fallback", world),
        "sources": {name: StandInSource.of(real, name, world) for name, real in agent.sources.items()},
        "tools": tuple(StandInTool(name, options, world) for name, options in world.scenario.tools.items()),
    }
    return agent.model_copy(update=parts | {"deliver": deliver, "alerts": alerts, "check": None, "answer": None})


def with_other_keys(agent: AgentSpec) -> AgentSpec:
    """Each source's new key still has the world's name for it as a word, which is what the checker looks for."""
    sources = {f"new {name}": source for name, source in agent.sources.items()}
    hashes = {f"new {name}": each for name, each in agent.source_hashes.items()}
    return agent.model_copy(update={"sources": sources, "source_hashes": hashes, "revision": f"new {agent.revision}"})


def alerts_name(agent: AgentSpec) -> str:
    return next((name for name, destination in agent.deliver.items() if destination is agent.alerts), "alerts")


def item_of(post: Post, world: World) -> Item:
    via = next(filter(None, (each.answers_sender() for each in world.scenario.agent.deliver.values())), "")
    thread = {"channel": "C0SIMULATED", "thread": f"{post.number}.000100", "subject": post.words["title"]}
    words: dict[str, Any] = post.words
    return Item(
        id=str(post.number),
        version=str(post.version),
        url=post.url,
        at=world.date(post.at - post.backdated),
        to_me=post.to_me,
        open=post.to_me,
        origin={"via": via, "to": f"{post.words['author']}@example.com", **thread},
        **words,
    )


class StandInSource(Source):
    real: Any
    name: str
    world: Any

    @classmethod
    def of(cls, real: Source, name: str, world: World) -> Source:
        if isinstance(real, WebhookSource):
            return real  # It reads nothing: the world delivers its events.
        shared = {key: getattr(real, key) for key in Source.model_fields}
        return cls.model_construct(real=real, name=name, world=world, **shared)

    def first_read_starts(self, now: datetime) -> datetime | None:
        start: datetime | None = self.real.first_read_starts(now)
        return start

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        world: World = self.world
        async with outside("read") as process:
            fault = world.fault(f"source {self.name}", "down", "credentials", "rate_limit", "hangs")
            log, place = [post for post in world.posts if post.source == self.name], cursor["at"] if cursor else 0
            end = (place + len(log)) // 2 if fault else len(log)
            latest = {post.number: post for post in log}
            found = [latest[post.number] for post in log[max(place - _OVERLAP, 0) : end]]
            # The last look before a draft leaves needs only one newer message, and a part of a read may show that.
            if fault != "rate_limit" or process.is_at_the_gate or not any(post in log[place:] for post in found):
                world.see(Read(self.name, fault is not None, _ERRORS.get(fault or "", ""), process.is_at_the_gate))
            if fault == "hangs":
                await asyncio.sleep(DAY)
            if fault == "credentials":
                raise Unreadable("HTTP 401", "credentials")
            if fault and fault != "rate_limit":
                raise Unreadable("HTTP 503", "unreachable")
            items = [item_of(post, world) for post in found]
            return Reading(items, {"at": end}, Unreadable("HTTP 429", "rate_limit") if fault else None)

    async def recheck(self, context: Context, target: str, item: Item) -> Item | None:
        world: World = self.world
        async with outside("check"):
            if world.fault(f"source {self.name}", "down", "cannot_check"):
                raise Unreadable("HTTP 503", "unreachable")
            if any(str(p.number) == item.id and p.resolved_at and p.resolved_at <= world.t for p in world.posts):
                world.gone.add(int(item.id))
                return None
            return item


class StandInDestination(replies.Answerable):
    """The real one renders, names the recipient, and says how a doubt is resolved. Only the wire is replaced."""

    real: Any
    name: str
    world: Any
    stored: Any

    @classmethod
    def of(cls, real: Destination, name: str, world: World) -> Destination:
        return cls.model_construct(real=real, name=name, world=world, stored={}, approval=real.approval)

    @property
    def when_unclear(self) -> WhenUnclear:  # type: ignore[override]
        return self._real.when_unclear

    @property
    def _real(self) -> Destination:
        real: Destination = self.real
        return real

    def recipient(self, origin: Json | None) -> str:
        return self._real.recipient(origin)

    def seconds_until_visible(self) -> float:
        return self._real.seconds_until_visible()

    def answers_sender(self) -> str | None:
        return self._real.answers_sender()

    def listens_to(self) -> str | None:
        """Only in a scenario with replies, since a week of polls that can bring nothing shows nothing."""
        return "the reader" if self.world.scenario.remarks and replies.listens(self._real) else None

    async def hear(self, context: Context, posts: Sequence[replies.Post], cursor: Json) -> replies.Heard:
        async with outside("read"):
            if self.world.fault(f"destination {self.name}", "down", "no_history"):
                raise Unreadable("HTTP 503", "unreachable")
            return replies.Heard(replies_to(self.world, posts))

    def render(self, message: Message) -> Sequence[Json]:
        parts = self._real.render(message)
        self.world.see(Composed(message))
        self.world.drafts.update({(self.name, fingerprint(part)): message for part in parts})
        return parts

    async def send(self, context: Context, parcel: Parcel) -> Json:
        world: World = self.world
        message = world.drafts[self.name, fingerprint(parcel.payload)]
        is_notice, effect = message.kind == "notice", (self.name, parcel.key, parcel.payload, parcel.payload["text"])
        async with _trying(world, Tried(*effect, message), "notice" if is_notice else "send"):
            faults = [f for f in DESTINATION_FAULTS if f != "no_history" and not (is_notice and f == "refuses")]
            fault = world.fault(f"destination {self.name}", *faults)
            if fault in ("down", "rate_limit", "refuses"):
                wait = world.dice.choice([20, HOUR]) if fault == "rate_limit" else None
                raise NotSent(_ERRORS[fault], permanent=fault == "refuses", retry_after=wait)
            if fault != "request_lost" and not (self.when_unclear == "resend" and parcel.key in self.stored):
                world.see(Act(*effect, message))
                visible_at = world.t + (0.9 * self.seconds_until_visible() if fault else 0)
                self.stored.setdefault(parcel.key, (parcel.hash, visible_at))
            await _lose_the_answer(fault)
            return {"id": parcel.key}

    async def find(self, context: Context, parcel: Parcel) -> Found | None:
        async with outside("look-up"):
            if self.world.fault(f"destination {self.name}", "down", "no_history"):
                raise Unreadable("HTTP 503", "unreachable")
            stored, visible_at = self.stored.get(parcel.key, ("", math.inf))
            return Found(stored, {"id": parcel.key}) if visible_at <= self.world.t else None


class StandInTool(Tool):
    def __init__(self, name: str, options: ToolOptions, world: World) -> None:
        self.name, self.options, self._world = name, options, world
        self.description = f"A stand-in, with the effect {options.effect}."
        self.parameters = {"type": "object", "properties": {"about": {"type": "string"}}, "required": ["about"]}
        self._keys: set[str] = set()

    def validate(self, arguments: Json) -> Json:
        if not isinstance(arguments.get("about"), str):
            raise BadArguments("`about` must be a string")
        return arguments

    async def call(self, arguments: Json, context: ToolContext) -> object:
        world, effect = self._world, self.options.effect
        call = (self.name, context.key, arguments, arguments["about"])
        async with outside("reading tool") if effect == "read" else _trying(world, Tried(*call), "tool"):
            fault = world.fault(f"tool {self.name}")
            if fault == "down":
                raise NotSent(_ERRORS[fault])
            is_repeat = effect == "idempotent" and context.key in self._keys
            if effect != "read" and fault != "request_lost" and not is_repeat:
                self._keys.add(context.key)
                world.see(Act(*call))
            await _lose_the_answer(fault)
            return "All in order."


@contextlib.asynccontextmanager
async def _trying(world: World, tried: Tried, point: str) -> AsyncIterator[None]:
    world.see(tried)
    try:
        async with outside(point):
            yield
    except Exception as error:
        tried.answer, tried.error = "not_sent" if isinstance(error, NotSent) else "none", str(error)
        raise
    tried.answer = "confirmed"


async def _lose_the_answer(fault: str | None) -> None:
    if fault == "hangs":
        await asyncio.sleep(DAY)
    if fault:
        raise ConnectionResetError("the line went dead")
