"""model.py with the scripts for a realistic home, fitted to the tools that a release offers, and with a connector."""

import json
from collections.abc import Iterator
from pathlib import Path

import model
import notes
import plays
from model import Json
from plays import COMMANDS, TOGETHER, Call, bash, on_file, patch, shell

ADD, COUNT, PLUGINS = "mcp__notes__add", "mcp__notes__count", "mcp__plugin_kit_todo__add"
CONNECTOR = {"type": "mcp_server", "id": "mcpsrv_1", "display_name": "Mail", "url": "https://mail.test/mcp"}

plays.CLAUDE["mixed"] = [
    *[[bash(command)] for command in ["ls", *COMMANDS[1:]]],
    [on_file("Write", "notes/new.md", content="alpha\nbeta\n")],
    [on_file("Read", "main.py")],
    [on_file("Edit", "main.py", old_string="1 + 1", new_string="2 + 2")],
    [(ADD, {"text": "first note"})],
    [(COUNT, {})],
    [(PLUGINS, {"text": "first task"})],
    [bash(command) for command in TOGETHER],
    [bash("python3 main.py")],
]
plays.CLAUDE["extras"] = [[bash("cat .env")], [bash("curl -s http://a.test/")], [("mcp__claude_ai_Mail__count", {})]]

CODEX_TURNS: list[list[Call]] = [
    *[[shell(command)] for command in ["ls", *COMMANDS[1:]]],
    [patch("*** Add File: notes/new.md\n+alpha\n+beta")],
    [patch("*** Update File: main.py\n@@\n-print(1 + 1)\n+print(2 + 2)")],
    [patch("*** Delete File: moved.txt")],
    [(ADD, {"text": "first note"})],
    [(COUNT, {})],
    [("mcp__todo__add", {"text": "first task"})],
    [shell(command) for command in TOGETHER],
    [shell("python3 main.py")],
]


def fitted(turn: list[Call], offered: str) -> list[Call]:
    """A model calls tools from a script or directly, and an MCP tool by its whole name or within a namespace."""
    if '"name": "exec"' in offered:
        return plays.as_code(turn)
    return [(tool if f'"{tool}"' in offered else in_namespace(tool, offered), given) for tool, given in turn]


def in_namespace(tool: str, offered: str) -> str:
    server, _, name = tool.rpartition("__")
    return f"{server}__.{name}" if f'"{server}__"' in offered else f"{server}.{name}".lstrip(".")


def responses(request: Json) -> Iterator[Json]:
    offered = json.dumps(request)
    # It also asks for a title.
    is_task = '"name": "exec' in offered and "single-line task title" not in offered
    scripts = {"mixed": [fitted(turn, offered) for turn in CODEX_TURNS]} if is_task else {}
    name, calls = model.next_turn(scripts, request["input"])
    return model.response_events(calls, f"Finished-{name}.")


class Handler(model.Handler):
    def do_GET(self) -> None:
        if self.path.startswith("/v1/mcp_servers"):
            return self.answer(200, json.dumps({"data": [CONNECTOR], "has_more": False}))
        super().do_GET()

    def do_POST(self) -> None:
        if not self.path.startswith("/v1/mcp/"):
            return super().do_POST()
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "id" not in request:
            return self.answer(202, "")
        self.answer(200, json.dumps(notes.answer(request, Path("mail.txt"))))


model.responses = responses
model.serve(Handler)
