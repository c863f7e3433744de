"""An MCP server's tools, allowed by name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from allswell.protocols.context import Context
from allswell.protocols.settings import Strings
from allswell.protocols.tool import Tool, ToolContext, ToolEntry, ToolOptions
from allswell.text import Json, fingerprint
from allswell.tools.mcp_client import Connection, McpAccess, Server, structure_of, texts_of
from allswell.tools.schema import check

if TYPE_CHECKING:
    from mcp import types


class McpEntry(McpAccess, ToolEntry):
    """Tools of an MCP server. Their effect is what is written here, whatever the server says of them."""

    mcp: Server = Field(description="A command, as a string or a list, or the URL of a streamable HTTP server.")
    allow: Strings = Field(description="The names of the tools that the model may call. No other is offered.")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.allow:
            raise ValueError("allow is empty; list the tools that the model may call")
        return self._suits(self.mcp)

    def urls(self) -> Sequence[str]:
        return (self.mcp,) if isinstance(self.mcp, str) else ()

    async def open(self, context: Context) -> Sequence[Tool]:
        connection = await context.cleanup.enter_async_context(Connection(self.mcp, self, context.home, self.timeout))
        names = _names_for_models(self.allow)
        return [McpTool(connection, listed, names[listed.name], self) for listed in await connection.tools(list(names))]


class McpTool(Tool):
    def __init__(self, connection: Connection, listed: types.Tool, name: str, options: ToolOptions) -> None:
        self.name = name
        self.description = listed.description or ""
        self.parameters = {"type": "object", "properties": {}, **listed.input_schema}
        self.options = options
        self._connection = connection
        self._name_on_server = listed.name

    def validate(self, arguments: Json) -> Json:
        check(self.parameters, arguments)
        return arguments

    async def call(self, arguments: Json, context: ToolContext) -> object:
        result = await self._connection.call(self._name_on_server, arguments)
        structure = structure_of(result)
        return "\n".join(texts_of(result)) if structure is None else structure


def _names_for_models(names: Sequence[str]) -> dict[str, str]:
    """MCP allows dots and 128 characters, and models do not."""
    valid = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in names}
    taken = list(valid.values())
    return {
        name: new
        if len(new) <= 64 and (new == name or taken.count(new) == 1)
        else f"{new[:55]}_{fingerprint(name)[:8]}"
        for name, new in valid.items()
    }
