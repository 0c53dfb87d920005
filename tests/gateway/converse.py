"""Both ends of a conversation with a model.

`converse.py serve` answers each request with the events in its `script`, and logs its key to ../keys.log.
`converse.py API..` holds one conversation through each API, at $OPENAI_BASE_URL.
"""

import gzip
import http.server
import json
import os
import pathlib
import socket
import ssl
import sys
import time
import urllib.parse
import urllib.request
from typing import Any

HEARD = pathlib.Path("heard")


def frame(document: Any, mask: bytes) -> bytes:
    text = json.dumps(document).encode().ljust(126)
    masked = bytes(byte ^ mask[n % 4] for n, byte in enumerate(text)) if mask else text
    return bytes([0x81, 0xFE if mask else 0x7E]) + len(text).to_bytes(2) + mask + masked


def unframe(stream: Any) -> Any:
    if not (head := stream.read(4)):
        return None
    mask = stream.read(4) if head[1] & 0x80 else bytes(4)
    return json.loads(bytes(byte ^ mask[n % 4] for n, byte in enumerate(stream.read(int.from_bytes(head[2:])))))


class Model(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        while request := unframe(self.rfile):
            self.wfile.write(b"".join(frame(event, b"") for event in request["script"]))

    def do_POST(self) -> None:
        with open("../keys.log", "a") as log:
            print(self.path, self.headers["authorization"], file=log)
        body = self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for event in json.loads(gzip.decompress(body))["script"] if self.headers["content-encoding"] else ["junk"]:
            HEARD.unlink(missing_ok=True)
            line = f"data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
            # The stream stalls here if the gateway holds an event back.
            while event != "junk" and not HEARD.exists():
                time.sleep(0.01)
        self.wfile.write(b"0\r\n\r\n")


def post(path: str, request: Any, script: list[Any]) -> None:
    body = gzip.compress(json.dumps({**request, "tools": [{}], "script": script}).encode())
    asked = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, body, {"content-encoding": "gzip"})
    with urllib.request.urlopen(asked, timeout=60) as stream:
        for line in stream:
            if line.strip():
                HEARD.touch()


def over_websocket(turns: list[tuple[Any, list[Any]]]) -> None:
    """It ignores the proxy, and so connects to the address that stands in for the host."""
    url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
    plain = socket.create_connection((str(url.hostname), url.port))
    stream = ssl.create_default_context().wrap_socket(plain, server_hostname=url.hostname).makefile("rwb")
    stream.write(b"GET /v1/responses HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    stream.flush()
    while stream.readline().strip():
        pass
    for request, script in turns:
        stream.write(frame({**request, "type": "response.create", "tools": [{}], "script": script}, b"mask"))
        stream.flush()
        assert [unframe(stream) for _ in script] == script


def talk(api: str) -> None:
    """Each request over HTTP is sent again, as a retry would."""
    result, arguments = pathlib.Path(".env").read_text().strip(), '{"command":"true"}'
    start: list[Any] = [{"role": "system", "content": "rules"}, {"role": "user", "content": f"ask {api}"}]
    asked: Any
    told: Any
    scripts: list[list[Any]]
    if api == "messages":
        asked = {"type": "tool_use", "id": api, "name": "shell", "input": {"command": "true"}}
        told = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": api, "content": result}]}
        blocks = [asked, {"type": "text", "text": "Done."}]
        scripts = [[{"type": "content_block_start", "content_block": it}, {"type": "message_stop"}] for it in blocks]
    elif api == "chat/completions":
        asked = {"tool_calls": [{"id": api, "function": {"name": "shell", "arguments": arguments}}]}
        told = {"role": "tool", "tool_call_id": api, "content": result}
        end = {"choices": [{"finish_reason": "stop"}]}
        scripts = [[{"choices": [{"delta": it}]}, end] for it in (asked, {"content": "Done."})]
    else:
        asked = {"type": "function_call", "call_id": api, "name": "shell", "arguments": arguments}
        told = {"type": "function_call_output", "call_id": api, "output": result}
        items = [asked, {"type": "message", "content": [{"text": "Done."}]}]
        scripts = [[{"type": "response.output_item.done", "item": it}, {"type": "response.completed"}] for it in items]
    if api == "websocket":
        return over_websocket([({"input": start}, scripts[0]), ({"input": [told]}, scripts[1])])
    failed: list[Any] = [{"error": {}}]
    for turns, script in zip([start, [*start, {"role": "assistant"}, told]], scripts, strict=True):
        for events in failed, script:
            post(f"/{api}", {"input" if api == "responses" else "messages": turns}, events)


if sys.argv[1] == "serve":
    server = http.server.ThreadingHTTPServer(("0.0.0.0", 8443), Model)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("../site.pem", "../site.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    open("../keys.log", "a").close()
    server.serve_forever()
for name in sys.argv[1:]:
    talk(name)
