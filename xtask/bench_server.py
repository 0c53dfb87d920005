"""The servers of the benchmark, on a loopback of their own. They end when stdin does.

Usage: bench_server.py registry, or bench_server.py model CERTIFICATE. The first also writes a project's
package.json and package-lock.json. The second needs tests/agents on the PYTHONPATH.
"""

import base64
import hashlib
import io
import json
import pathlib
import ssl
import sys
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import model
import plays

REGISTRY_PORT, MODEL_PORT = 4873, 8443
PACKAGES, FILES, CALLS, DELTAS = 300, 25, 50, 1000


def package(name: str) -> bytes:
    files = {f"lib/{n % 4}/file{n}.js": f"exports.f{n} = () => '{name}';\n" * (10 * n) for n in range(1, FILES)}
    files["package.json"] = json.dumps({"name": name, "version": "1.0.0"})
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def write_project(archives: dict[str, bytes]) -> None:
    project = {"name": "work", "dependencies": dict.fromkeys(archives, "1.0.0")}
    packages: dict[str, Any] = {"": project}
    for name, archive in archives.items():
        packages[f"node_modules/{name}"] = {
            "version": "1.0.0",
            "resolved": f"http://localhost:{REGISTRY_PORT}/{name}",
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode(),
        }
    pathlib.Path("package.json").write_text(json.dumps(project))
    pathlib.Path("package-lock.json").write_text(json.dumps({"lockfileVersion": 3, "packages": packages}))


def call(number: int) -> tuple[str, dict[str, str]]:
    """In turn: write a file, read it, edit it, and run two commands."""
    path = str(pathlib.Path(f"made/{number // 5}.txt").absolute())
    return [
        ("Write", {"file_path": path, "content": "one\n"}),
        ("Read", {"file_path": path}),
        ("Edit", {"file_path": path, "old_string": "one", "new_string": "two"}),
        ("Bash", {"command": "grep -r two made | wc -l"}),
        ("Bash", {"command": "git status --short"}),
    ][number % 5]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        archive = ARCHIVES.get(self.path[1:], b"")
        self.send_response(200 if archive else 404)
        self.send_header("content-length", str(len(archive)))
        self.end_headers()
        self.wfile.write(archive)

    def do_POST(self) -> None:
        """A request with a `pause` gets a long text, with so many seconds between its pieces."""
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        began, pause = time.monotonic(), request.get("pause")
        for event in model.messages(request):
            is_long = pause is not None and event["type"] == "content_block_delta"
            line = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            for number in range(DELTAS if is_long else 1):
                if is_long and pause:
                    time.sleep(max(0, began + number * pause - time.monotonic()))
                self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


ARCHIVES: dict[str, bytes] = {}
if sys.argv[1] == "registry":
    ARCHIVES.update((f"part{n}", package(f"part{n}")) for n in range(PACKAGES))
    write_project(ARCHIVES)
    server = Server(("127.0.0.1", REGISTRY_PORT), Handler)
else:
    plays.CLAUDE["bench"] = [[call(number)] for number in range(CALLS)]
    server = Server(("127.0.0.1", MODEL_PORT), Handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[2])
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
