"""Plays an agent's CLI: sends each file that it is given to the model's endpoint, in the way that its name says."""

import base64
import gzip
import http.client
import json
import os
import pathlib
import socket
import subprocess
import sys
import urllib.parse

URL = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"])


def post(pieces: list[bytes], headers: dict[str, str]) -> None:
    connection = http.client.HTTPConnection(URL.netloc)
    connection.request("POST", "/v1/messages", iter(pieces), headers)
    assert connection.getresponse().read() == b"".join(pieces).upper()


def websocket(text: bytes) -> None:
    with socket.create_connection((str(URL.hostname), URL.port)) as server:
        server.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        assert b" 101 " in server.recv(999)
        for first, part in (b"\x01", text[:20].ljust(20)), (b"\x80", text[20:].ljust(300)):
            length = bytes([128 + len(part)]) if len(part) < 126 else b"\xfe" + len(part).to_bytes(2)
            server.sendall(first + length + b"mask" + bytes(b ^ b"mask"[n % 4] for n, b in enumerate(part)))
        server.shutdown(socket.SHUT_WR)
        assert server.recv(999)


for way, name in (argument.split(":") for argument in sys.argv[1:]):
    path = pathlib.Path(name).expanduser()
    if way == "write":
        path.write_text("JWT_SECRET=chosen-by-" + "the-model\n")
    if way == "append":
        subprocess.run(["sh", "-c", "cat more >>$0", path], check=True)
    text = path.read_bytes()
    if way == "bytes":
        post([bytes([byte]) for byte in text], {})
    elif way == "base64":
        post([json.dumps(base64.encodebytes(b"x" * 40 + text).decode()).encode()], {})
    elif way == "gzip":
        post([gzip.compress(text * 9)], {"Content-Encoding": "gzip"})
    elif way == "zstd":
        post([subprocess.check_output(["zstd", "-c"], input=text * 9)], {"Content-Encoding": "zstd"})
    elif way == "br":
        post([b"unreadable"], {"Content-Encoding": "br"})
    elif way == "header":
        post([b"hello"], {"X-Note": urllib.parse.quote(text)})
    elif way == "login":
        post([text], {"Authorization": "Bearer " + json.loads(text)["accessToken"]})
    elif way == "websocket":
        websocket(text)
    elif way == "keep":
        post([b"hello"], {})
    else:
        post([json.dumps({"result": text.decode(errors="replace")}).encode()], {})
