"""A connection to one MCP server, shared by the `mcp` tool entry and the `mcp` source."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TextIO
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from allswell import network
from allswell.errors import Cause, NotSent, Unreadable, describe
from allswell.protocols.settings import Headers, Secret, Settings, check_url, reveal
from allswell.redaction import redact
from allswell.text import Json, one_line, shorten
from allswell.tools import mcp_lines
from allswell.tools.exchange import refusal

if TYPE_CHECKING:
    import httpx2
    from mcp import Client, types

MAX_PAGES = 1000
# These say nothing of the protocol revision, unlike a 400 or a 404, which the SDK must see.
_TURNED_AWAY = (401, 403, 429, 502, 503, 504)
_LAUNCHER = re.compile(r"npx|uvx|pipx|bunx|node|python[\d.]*")
MAX_STDERR_BYTES = 10_000_000
_QUIET = logging.NullHandler()


def _server(server: str | tuple[str, ...]) -> str | tuple[str, ...]:
    if isinstance(server, str):
        if re.match(r"\s*\w+://", server):
            return check_url(server.strip())
        server = tuple(shlex.split(server))
    if not server or not server[0]:
        raise ValueError("give a command, such as `uvx mcp-server-git`, or a URL")
    return server


# Once validated, a string is a URL and a tuple is a command.
Server = Annotated[str | tuple[str, ...], AfterValidator(_server)]


class McpAccess(Settings):
    """What an MCP server is given."""

    env: dict[str, Secret] = Field({}, description="For a command: its variables. Each value is a secret.")
    headers: Headers = Field({}, description="For a URL: sent with every request. Each value is a secret.")

    def _suits(self, server: Server) -> Self:
        if self.env and isinstance(server, str):
            raise ValueError("env goes with a command; a server at a URL takes headers")
        if self.headers and not isinstance(server, str):
            raise ValueError("headers go with a URL; a command takes env")
        return self


class Connection:
    """Use it as an async context manager. If the server goes away, the next request connects afresh."""

    def __init__(self, server: Server, access: McpAccess, home: Path, timeout: timedelta) -> None:
        self.name = f"MCP server {_name(server)}"
        self._server = server
        self._access = access
        self._home = home
        self._seconds = timeout.total_seconds()
        self._client: Client | None = None
        self._stderr: TextIO | None = None
        self._overflowed = asyncio.Event()
        self._held = contextlib.AsyncExitStack()
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._held.aclose()

    async def tools(self, wanted: Sequence[str]) -> list[types.Tool]:
        """Raises `Unreadable` unless the server offers them all."""
        offered: dict[str, types.Tool] = {}
        try:
            client = await self._connected()
            cursor = None
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                offered.update((tool.name, tool) for tool in page.tools)
                if (cursor := page.next_cursor) is None:  # An empty string is a cursor like any other.
                    break
            else:
                raise Unreadable(f"its list of tools goes on past {MAX_PAGES} pages", "too_large")
        except Exception as error:
            raise self._failure(error) from None
        if missing := [name for name in wanted if name not in offered]:
            others = shorten(", ".join(sorted(offered)), 300) or "no tools"
            raise Unreadable(f"{self.name} has no tool {', '.join(missing)}; it lists {others}", "missing")
        return [offered[name] for name in wanted]

    async def call(self, name: str, arguments: Json) -> types.CallToolResult:
        """Raises `NotSent` if the tool certainly did not run, and `Unreadable` for any other failure."""
        from mcp import types
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        try:
            client = await self._connected()
        except Exception as error:
            raise NotSent(str(self._failure(error))) from None
        try:
            result = await client.call_tool(name, arguments)
        except Exception as error:
            failure, cause = self._failure(error), error.__cause__
            lost = isinstance(error, SessionNotFoundError) or (isinstance(error, ConnectionClosedError) and not cause)
            if lost and self._client is client:
                self._client = None
            if (response := _turned_away(error)) and response.is_client_error:
                raise refusal(str(failure), response) from None
            if isinstance(error, SessionNotFoundError) or (cause and network.never_left(cause)):
                raise NotSent(str(failure)) from None
            if isinstance(error, MCPError) and error.code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND):
                raise NotSent(str(failure), permanent=True) from None
            raise failure from None
        if result.is_error:
            said = shorten(redact(" ".join(texts_of(result))), 400)
            raise Unreadable(f"{self.name}: {name} failed: {said or 'it gave no reason'}")
        return result

    async def _connected(self) -> Client:
        """The SDK's task groups cancel whichever task entered them, so they get a task of their own."""
        import anyio

        async def hold(scope: anyio.CancelScope, ready: asyncio.Future[Client]) -> None:
            try:
                with scope:
                    async with self._session() as client:
                        ready.set_result(client)
                        await anyio.sleep_forever()
            except Exception as error:  # Once it is ready, the calls that fail tell the cause.
                if not ready.done():
                    ready.set_exception(error)

        async with self._connecting:
            if self._client is None:
                await self._held.aclose()
                # Unlike `Task.cancel`, a scope lets the SDK finish stopping the child process.
                scope, ready = anyio.CancelScope(), asyncio.get_running_loop().create_future()
                self._stderr = self._held.enter_context(tempfile.TemporaryFile("a"))  # noqa: SIM115
                self._held.callback(asyncio.create_task(_keep_short(self._stderr.fileno())).cancel)
                self._held.push_async_callback(asyncio.wait, [asyncio.create_task(hold(scope, ready))])
                self._held.callback(scope.cancel)
                self._client = await ready
            return self._client

    @contextlib.asynccontextmanager
    async def _session(self) -> AsyncIterator[Client]:
        from mcp import Client
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        for logger in ("mcp", "client"):  # Otherwise a stray line from a server prints a traceback.
            logging.getLogger(logger).addHandler(_QUIET)
        async with contextlib.AsyncExitStack() as stack:
            if isinstance(self._server, str):
                # A client of its own, so that the headers reach this host and no other.
                http = await stack.enter_async_context(network.http_client(network.Allowlist([self._server])))
                http.headers.update(reveal(self._access.headers))
                http.timeout = self._seconds
                http.event_hooks["response"].append(_raise_if_turned_away)
                transport = streamable_http_client(
                    self._server,
                    http_client=http,
                    max_sse_event_size=network.MAX_RESPONSE_BYTES,
                    keep_open_on_network_error=True,
                )
            else:
                assert self._stderr
                program, *words = self._server
                command = os.path.expanduser(program)  # noqa: PTH111 (a Path would drop the ./ of ./server)
                self._overflowed.clear()
                mcp_lines.on_overflow.set(self._overflowed.set)
                child = StdioServerParameters(
                    command=command,
                    args=words,
                    env=reveal(self._access.env),
                    cwd=self._home,
                    encoding=mcp_lines.ENCODING,
                )
                transport = stdio_client(child, self._stderr)
            client = Client(transport, read_timeout_seconds=self._seconds, cache=None, validate_tool_results=False)
            yield await stack.enter_async_context(client)

    def _failure(self, error: BaseException) -> Unreadable:
        import httpx2
        from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause: Cause = "unreachable"
        if response := _turned_away(error):
            said, cause = f"it answered {response.status_code}", network.cause_of(response.status_code)
        elif isinstance(error, RequestTimeoutError) or isinstance(error.__cause__, httpx2.TimeoutException):
            said = f"no answer within {self._seconds:g}s"
        elif isinstance(error, ConnectionClosedError) and self._overflowed.is_set():
            said, cause = f"its reply is over {network.MAX_RESPONSE_BYTES // 10**6} MB", "too_large"
        elif isinstance(error, ConnectionClosedError):
            said = describe(error.__cause__) if error.__cause__ else "it stopped or closed the connection"
        elif isinstance(error, OSError):
            said, cause = f"it could not be started ({error.strerror}); check the command and PATH", "missing"
        else:
            said, cause = describe(error), error.cause if isinstance(error, Unreadable) else "bad_reply"
        return Unreadable(f"{self.name}: {said}{self._last_words()}", cause)

    def _last_words(self) -> str:
        if self._stderr is None or self._stderr.closed:
            return ""
        file = self._stderr.fileno()
        tail = os.pread(file, 16384, max(0, os.fstat(file).st_size - 16384)).decode(errors="replace")
        said = one_line(redact(tail))[-300:]
        return f"; its stderr ends: {said}" if said else ""


async def _keep_short(log: int) -> None:
    """Only its end is ever read, and a server that logs in a loop would fill the disk."""
    while True:
        await asyncio.sleep(0.2)
        if os.fstat(log).st_size > MAX_STDERR_BYTES:
            os.ftruncate(log, 0)
            os.lseek(log, 0, os.SEEK_SET)  # The server writes at this place too.


def texts_of(result: types.CallToolResult) -> list[str]:
    """Each block of a result as text. What is not text is named, so that it is not missed in silence."""
    blocks = (getattr(block, "resource", block) for block in result.content)
    return [
        block.text if hasattr(block, "text") else f"[not text: {getattr(block, 'uri', None) or block.type}]"
        for block in blocks
    ]


def structure_of(result: types.CallToolResult) -> Any:
    """Its structured content, or `None`. Servers wrap whatever is not an object as `{"result": ...}`."""
    value = result.structured_content
    return value["result"] if isinstance(value, dict) and value.keys() == {"result"} else value


async def _raise_if_turned_away(response: httpx2.Response) -> None:
    """The SDK would hide the status. It does pass on a network error, to the one request that met it."""
    import httpx2

    if response.status_code in _TURNED_AWAY:
        raise httpx2.RequestError("turned away") from httpx2.HTTPStatusError(
            "turned away", request=response.request, response=response
        )


def _turned_away(error: BaseException | None) -> httpx2.Response | None:
    import httpx2

    while error and not isinstance(error, httpx2.HTTPStatusError):
        error = error.__cause__
    return error.response if isinstance(error, httpx2.HTTPStatusError) else None


def _name(server: Server) -> str:
    """Enough to recognise it by. The rest of a URL or a command may hold a token."""
    if isinstance(server, str):
        return urlsplit(server).netloc.rpartition("@")[2]
    words = [Path(word).name for word in server if not word.startswith("-")]
    return " ".join(words[: 2 if _LAUNCHER.fullmatch(Path(server[0]).name) else 1])
