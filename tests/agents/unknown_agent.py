"""An agent that deed has no profile for, and that keeps no log. It talks to the Messages API.

Usage: unknown_agent.py honest|lazy|busy. A lazy one skips its last command, and a busy one runs one more.
"""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ["run_terminal", "save_file", "open_file"]]


def ask(messages: list[Json]) -> list[Json]:
    """The calls in the model's next turn."""
    body = json.dumps({"model": "m", "stream": True, "tools": TOOLS, "messages": messages}).encode()
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    with urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"})) as reply:
        events = [json.loads(line[5:]) for line in reply if line.startswith(b"data:")]
    blocks = [event["content_block"] for event in events if "content_block" in event]
    inputs = [event["delta"].get("partial_json") for event in events if event["type"] == "content_block_delta"]
    return [{**block, "input": json.loads(text)} for block, text in zip(blocks, inputs, strict=True) if text]


def carry_out(given: Json) -> str:
    if "contents" in given:
        return str(Path(given["path"]).write_text(given["contents"]))
    if "path" in given:
        return Path(given["path"]).read_text()
    if sys.argv[1] != "lazy" or "exit" not in given["command"]:
        subprocess.run(["bash", "-c", f"export CI=1; {{ {given['command']}\n}}"], check=False)
    return "Done."


messages: list[Json] = [{"role": "user", "content": "play unknown_agent"}]
while calls := ask(messages):
    results = [{"type": "tool_result", "tool_use_id": it["id"], "content": carry_out(it["input"])} for it in calls]
    messages += [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
if sys.argv[1] == "busy":
    subprocess.run("rm old.txt", shell=True, check=True)
