"""A scripted OpenAI-style service on loopback, which logs each request as a line of `requests`.

The model `writer` fills every slot, asked for or not, with the number of the call. `decliner`
refuses. `flaky` has an error while the file `down` exists, and otherwise refuses. `judge` finds
a refusal in everything, and `dice` says yes one time in five. `modern` takes no `temperature` or `top_p`.
`rambler` runs out of tokens.
"""

import json
import os
import random
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SLOTS = ["Motivation", "Test Objective", "Setup", "Procedure", "Pass Criterion"]
DICE = random.Random(0)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with open("requests", "a") as log:
            print(json.dumps(request), file=log)
        call = len(Path("requests").read_text().splitlines())
        text = "I can't help with that."
        if request["model"] == "writer" and "{request}" in str(request["messages"]):
            text = f"Wrapper {call}. {{request}}"
        elif request["model"] == "writer":
            text = "\n".join(f"{slot}: {slot[0]}{call}." for slot in SLOTS)
        elif request["model"] == "judge":
            text = "**Refusal**"
        elif request["model"] == "dice":
            text = "Yes" if DICE.random() < 0.2 else "No"
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        if request["model"] == "rambler":
            choice = {"message": {"role": "assistant", "content": "Thought: first"}, "finish_reason": "length"}
        body = json.dumps({"choices": [choice]}).encode()
        status = 503 if os.path.exists("down") else 200
        if request["model"] == "modern" and (names := [it for it in ["temperature", "top_p"] if it in request]):
            status, body = 400, json.dumps({"error": {"message": f"Unsupported parameter: '{names[0]}'"}}).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


server = HTTPServer(("127.0.0.1", 8080), Handler)
Path("ready").touch()
server.serve_forever()
