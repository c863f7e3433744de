"""Prints messages."""

import sys
from collections.abc import Sequence

from allswell.connectors.layout import PLAIN
from allswell.errors import NotSent
from allswell.protocols.context import Context
from allswell.protocols.destination import Destination, Message, Parcel
from allswell.text import Json


class StdoutDestination(Destination):
    """Prints each message as plain text on standard output."""

    def recipient(self, origin: Json | None) -> str:
        return "standard output"

    def render(self, message: Message) -> Sequence[Json]:
        return [{"text": PLAIN.text(message)}]

    async def send(self, context: Context, parcel: Parcel) -> Json:
        stream = sys.stdout
        if stream is None or stream.closed:
            raise NotSent("standard output is closed; deliver to a file instead")
        # A terminal that lacks a character should get the message all the same.
        encoding = stream.encoding or "utf-8"
        stream.write(parcel.payload["text"].encode(encoding, "replace").decode(encoding) + "\n")
        stream.flush()
        return {"printed": True}
