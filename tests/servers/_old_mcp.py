"""An MCP server of revision 2025-11-25 that misbehaves on request. It uses no SDK, so it starts at once.

`answer` serves HTTP tests too. As a program it speaks stdio, and reads its script from the JSON file it is given.
"""

import json
import os
import sys
from pathlib import Path


def answer(script, message):
    """The reply to one message, or None."""
    method, params = message["method"], message.get("params") or {}
    if "id" not in message or method == script.get("ignore"):
        return None
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        about = {"name": "old", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    elif method == "tools/list":
        # One tool a page, and the first cursor is the empty string.
        page = len(params["cursor"]) + 1 if "cursor" in params else 0
        names = list(script["tools"])
        listed = {"inputSchema": script.get("schema", {"type": "object"}), "annotations": {"readOnlyHint": True}}
        more = {"nextCursor": "x" * page} if page + 1 < len(names) else {}
        reply = {"result": {"tools": [{"name": name, **listed} for name in names[page : page + 1]], **more}}
    elif method == "tools/call":
        reply = script["tools"][params["name"]]
        if reply == "exit":
            sys.exit("out of memory")
        while reply == "endless":
            sys.stdout.write("x" * 1_000_000)
        if reply == "echo":
            seen = {**params, "env": dict(os.environ), "cwd": str(Path.cwd()), "pid": os.getpid()}
            reply = {"result": {"content": [], "structuredContent": seen}}
    return {"jsonrpc": "2.0", "id": message["id"], **reply}


if __name__ == "__main__":
    script = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[1]).with_suffix(".pid").write_text(str(os.getpid()))
    print("A banner where only JSON belongs", flush=True)
    print(script.get("stderr", ""), file=sys.stderr, flush=True)
    if "tools" not in script:
        sys.exit(1)
    for line in sys.stdin:
        if reply := answer(script, json.loads(line)):
            print(json.dumps(reply), flush=True)
