"""A source and a destination that live in memory, for tests of the runtime rather than of a connector."""

import dataclasses
from typing import Any, ClassVar

from pydantic import Field

from allswell import Destination, Found, Item, NotSent, Reading, Source
from allswell.connectors.layout import PLAIN, split


class Crash(BaseException):
    """Stands for kill -9: nothing in the runtime catches it."""


class Board(Source):
    """`post` adds or changes an item. Put an exception into `faults["read"]` or `faults["recheck"]` to break it."""

    log: Any = Field(default_factory=list)
    gone: Any = Field(default_factory=set)
    faults: Any = Field(default_factory=dict)

    def post(self, id, title=None, **fields):
        self.log.append(Item(id=str(id), title=title or f"Item {id}", **fields))

    def resolve(self, id):
        self.gone.add(str(id))

    async def read(self, context, target, cursor, since):
        if "read" in self.faults:
            raise self.faults["read"]
        return Reading(self.log[(cursor or {}).get("seen", 0) :], {"seen": len(self.log)})

    async def recheck(self, context, target, item):
        if "recheck" in self.faults:
            raise self.faults["recheck"]
        latest = [each for each in self.log if each.id == item.id][-1]
        return None if item.id in self.gone else dataclasses.replace(item, tags=latest.tags)


class Letterbox(Destination):
    """It cannot look up. Each of `faults` meets one send: an exception, `("after", exception)` or `None`."""

    address: str = "the reader"
    longest: int = 100_000
    parcels: Any = Field(default_factory=list)
    faults: Any = Field(default_factory=list)
    broken: Any = Field(default_factory=set)
    """Holds `send` or `find` while that keeps failing."""

    @property
    def texts(self):
        return [parcel.payload["text"] for parcel in self.parcels]

    def of_kind(self, kind):
        return [parcel.payload["text"] for parcel in self.parcels if parcel.payload["kind"] == kind]

    def recipient(self, origin):
        return origin["to"] if self.answers_sender() else self.address

    def answers_sender(self):
        return "letter" if self.address == "sender" else None

    def render(self, message):
        return [{"text": text, "kind": message.kind} for text in split(PLAIN.lines(message), self.longest)]

    async def send(self, context, parcel):
        fault = NotSent("it is down") if "send" in self.broken else self.faults.pop(0) if self.faults else None
        if isinstance(fault, BaseException):
            raise fault
        self.parcels.append(parcel)
        if fault:
            raise fault[1]
        return {"number": len(self.parcels)}


class Archive(Letterbox):
    """It can look up."""

    when_unclear: ClassVar = "look_up"

    async def find(self, context, parcel):
        if "find" in self.broken:
            raise ConnectionError("the history is unreadable")
        return next((Found(each.hash, {}) for each in self.parcels if each.key == parcel.key), None)
