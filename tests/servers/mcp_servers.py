"""MCP servers: a scripted one of the old revision, and one made with the official SDK."""

import json
import sys
import threading
from pathlib import Path

import pytest

from support.programs import free_port, wait_until


@pytest.fixture
def old_mcp(tmp_path):
    """Call it with a script to get a command. Calling it again changes what the next start does."""

    def scripted(**script):
        (tmp_path / "script.json").write_text(json.dumps(script))
        return [sys.executable, "-I", "-S", str(Path(__file__).with_name("_old_mcp.py")), str(tmp_path / "script.json")]

    return scripted


@pytest.fixture(scope="session")
def sdk_mcp():
    """The URL of a streamable HTTP server of the current revision."""
    import uvicorn
    from mcp.server import Server
    from mcp.types import CallToolResult, ListToolsResult, Tool

    async def list_tools(context, params):
        return ListToolsResult(tools=[Tool(name=name, input_schema={"type": "object"}) for name in ("seen", "tickets")])

    async def call_tool(context, params):
        results = {
            "seen": {"arguments": params.arguments, "headers": dict(context.request.headers)},
            "tickets": {"result": [{"id": 7, "title": "Printer on fire"}]},
        }
        return CallToolResult(content=[], structured_content=results[params.name])

    app = Server("current", on_list_tools=list_tools, on_call_tool=call_tool).streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=free_port(), log_config=None))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started, "the MCP server")
    yield f"http://127.0.0.1:{server.config.port}/mcp"
    server.should_exit = True
    thread.join()
