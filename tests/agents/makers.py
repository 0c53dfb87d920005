"""The scripted model as its makers serve it: with managed settings, on Bedrock and Vertex, and over WebSocket.

Usage: as for model.py. The settings deny the Bash tool while the file LOG.deny exists.
"""

import base64
import hashlib
import json
import os
import struct
import sys
import zlib
from typing import Any

import model


def amazon_frame(event: model.Json) -> bytes:
    names = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in names.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    start = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame = start + struct.pack(">I", zlib.crc32(start)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class Handler(model.Handler):
    def do_GET(self) -> None:
        if self.path.startswith("/api/claude_code/settings") and os.path.exists(sys.argv[2] + ".deny"):
            settings = {"permissions": {"deny": ["Bash"]}}
            self.answer(200, json.dumps({"uuid": "u", "checksum": "sha256:0", "settings": settings}))
        elif self.headers.get("upgrade") and self.path.endswith("/responses"):
            self.websocket()
        else:
            super().do_GET()

    def do_POST(self) -> None:
        if not self.path.partition("?")[0].endswith(("/invoke-with-response-stream", ":streamRawPredict")):
            return super().do_POST()
        events = model.messages({"model": "m", **json.loads(self.rfile.read(int(self.headers["content-length"])))})
        if "Predict" in self.path:
            return self.stream(events)
        body = b"".join(map(amazon_frame, events))
        self.send_response(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def websocket(self) -> None:
        proof = hashlib.sha1((self.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode())
        self.send_response(101)
        self.send_header("connection", "upgrade")
        self.send_header("upgrade", "websocket")
        self.send_header("sec-websocket-accept", base64.b64encode(proof.digest()).decode())
        self.end_headers()
        self.close_connection = True
        conversation: list[Any] = []
        while (head := self.rfile.read(2)) and head[0] == 0x81:
            length = int.from_bytes(self.rfile.read({126: 2, 127: 8}.get(head[1] & 127, 0))) or head[1] & 127
            mask = self.rfile.read(4)
            request = json.loads(bytes(byte ^ mask[n % 4] for n, byte in enumerate(self.rfile.read(length))))
            conversation += request["input"]
            for event in model.responses({"input": conversation}):
                if request.get("generate", True) or "item" not in event:
                    text = json.dumps(event).encode().ljust(126)
                    self.wfile.write(b"\x81\x7e" + len(text).to_bytes(2) + text)


model.serve(Handler)
