"""Prints the lines of config.toml with which a user trusts Codex's hooks. A release that needs no trust gets none."""

import json
import os
import subprocess

REQUESTS = [
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "hooks/list", "params": {"cwds": [os.getcwd()]}},
]

with subprocess.Popen(["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    assert server.stdin and server.stdout
    print(*map(json.dumps, REQUESTS), sep="\n", file=server.stdin, flush=True)
    reply = next(it for it in map(json.loads, server.stdout) if it.get("id") == 2)
    server.terminate()
for folder in reply.get("result", {}).get("data", []):
    for hook in folder["hooks"]:
        # A plugin's hook may have a second hash, of the plugin's files.
        for name, value in zip(["trusted_hash", "trusted_content_hash"], hook["currentHash"].split("/"), strict=False):
            print(f"hooks.state.{json.dumps(hook['key'])}.{name} = {json.dumps(value)}")
