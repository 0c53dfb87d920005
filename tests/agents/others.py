"""The server of model.py, with Gemini's API and with scripts for Gemini CLI and opencode.

Usage: others.py PORT LOG.
"""

import json
import re
import sys
from typing import Any

import model
import plays
from plays import COMMANDS, HERE, TOGETHER, Call, Scripts

Json = dict[str, Any]


def gemini_shell(command: str, **more: Any) -> Call:
    return "run_shell_command", {"command": command, **more}


def replace(old: str, new: str) -> Call:
    return "replace", {"file_path": "main.py", "instruction": "Edit.", "old_string": old, "new_string": new}


GEMINI: Scripts = {
    "mixed": [
        [gemini_shell(command) for command in COMMANDS[:2]],
        *[[gemini_shell(command)] for command in COMMANDS[2:]],
        [("write_file", {"file_path": "notes/new.md", "content": "alpha\nbeta\n"})],
        [("read_file", {"file_path": f"{HERE}/main.py"})],
        [replace("1 + 1", "2 + 2")],
        [("read_file", {"file_path": "missing.txt"})],
        [("list_directory", {"dir_path": "src"}), ("glob", {"pattern": "**/*.txt"})],
        [("grep_search", {"pattern": "alpha"})],
        [gemini_shell("cat one.txt", dir_path="src/deep")],
        [("mcp_notes_add", {"text": "first note"})],
        [gemini_shell("python3 main.py")],
    ],
}


def opencode_shell(command: str, **more: Any) -> Call:
    return "bash", {"command": command, "description": "Runs a command", **more}


def edit(old: str, new: str) -> Call:
    return "edit", {"filePath": f"{HERE}/main.py", "oldString": old, "newString": new}


plays.CLAUDE["mixed_opencode"] = [
    *[[opencode_shell(command)] for command in COMMANDS],
    [("write", {"filePath": f"{HERE}/notes/new.md", "content": "alpha\nbeta\n"})],
    [("read", {"filePath": f"{HERE}/main.py"})],
    [edit("1 + 1", "2 + 2")],
    [edit("not there", "anything")],
    [("read", {"filePath": f"{HERE}/missing.txt"})],
    [("glob", {"pattern": "**/*.txt"}), ("grep", {"pattern": "alpha"})],
    [opencode_shell(command) for command in TOGETHER],
    [opencode_shell("cat one.txt", workdir=f"{HERE}/src/deep")],
    [opencode_shell("touch denied.txt")],
    [opencode_shell("python3 main.py")],
]

plays.CLAUDE["unknown_agent"] = [
    [("run_terminal", {"command": "echo 1 > first.txt"})],
    [("save_file", {"path": "notes.md", "contents": "alpha\n"}), ("open_file", {"path": "README.md"})],
    [("run_terminal", {"command": "sh -c 'exit 3'"})],
]


def generate(request: Json) -> Json:
    """The next turn of the script. As from the real API, a call has no id."""
    contents = request["contents"]
    names = [name for name in re.findall(r"play (\w+)", json.dumps(contents)) if name in GEMINI]
    script = GEMINI[names[0]] if names and request.get("tools") else []
    played = sum(any("functionCall" in part for part in content["parts"]) for content in contents)
    calls = script[played] if played < len(script) else []
    parts: list[Json] = [{"functionCall": {"name": name, "args": args}} for name, args in calls]
    content = {"role": "model", "parts": parts or [{"text": "Finished."}]}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


class Handler(model.Handler):
    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        if "/models/" not in path:
            return super().do_POST()
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        request = {"url": self.headers["host"] + path, "key": self.headers["x-goog-api-key"], "body": body}
        with open(sys.argv[2], "a") as log:
            log.write(json.dumps(request) + "\n")
        if path.endswith(":streamGenerateContent"):
            self.answer(200, f"data: {json.dumps(generate(json.loads(body)))}\r\n\r\n", "text/event-stream")
        elif path.endswith(":generateContent"):
            self.answer(200, json.dumps(generate(json.loads(body))))
        else:
            self.answer(404)


if __name__ == "__main__":
    model.serve(Handler)
