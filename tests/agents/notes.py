"""An MCP server with two tools: `add` appends a line to the file that its argument names, and `count` counts them."""

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [
    {"name": name, "description": name, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
    for name in ("add", "count")
]


def answer(request: Json, notes: Path) -> Json:
    params = request.get("params") or {}
    outcome: Json
    match request["method"]:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
            outcome = {"result": {"protocolVersion": params["protocolVersion"], **about}}
        case "tools/list":
            outcome = {"result": {"tools": TOOLS}}
        case "tools/call":
            if params["name"] == "add":
                with notes.open("a") as file:
                    print(params["arguments"]["text"], file=file)
            count = len(notes.read_text().splitlines()) if notes.exists() else 0
            outcome = {"result": {"content": [{"type": "text", "text": f"{count} notes"}]}}
        case _:
            outcome = {"error": {"code": -32601, "message": "no such method"}}
    return {"jsonrpc": "2.0", "id": request["id"], **outcome}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps(answer(request, Path(sys.argv[1]))), flush=True)
