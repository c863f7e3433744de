"""A cap on each line that an MCP server prints. The SDK has none, and lets a caller in only through the encoding."""

import codecs
from collections.abc import Callable
from contextvars import ContextVar
from encodings import utf_8
from typing import Any

from allswell import network

ENCODING = "allswell_capped_lines"
on_overflow: ContextVar[Callable[[], None]] = ContextVar("on_overflow")
"""Set it before connecting. The SDK itself only says that the connection has closed."""


class _Decoder(utf_8.IncrementalDecoder):
    _line_length = 0

    def decode(self, input: Any, final: bool = False) -> str:
        _, newline, rest = input.rpartition(b"\n")
        self._line_length = len(rest) + (0 if newline else self._line_length)
        if self._line_length > network.MAX_RESPONSE_BYTES:
            on_overflow.get()()
            raise ConnectionAbortedError
        return super().decode(input, final)


_CAPPED = codecs.CodecInfo(codecs.utf_8_encode, utf_8.decode, incrementaldecoder=_Decoder, name=ENCODING)
codecs.register(lambda name: _CAPPED if name == ENCODING else None)
