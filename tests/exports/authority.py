"""Serves authority.sh on 127.0.0.1:3161, from the current folder.

It is down while the file `down` exists, and the file `settings` holds variables for the script.
It notes the user id of each client in `clients`.
"""

import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SCRIPT = Path(__file__).with_name("authority.sh")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        query = self.rfile.read(int(self.headers["Content-Length"]))
        sockets = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
        client = next(it for it in sockets if it[1].endswith(f":{self.client_address[1]:04X}"))
        with Path("clients").open("a") as clients:
            print(client[7], file=clients)
        if Path("down").exists() or self.headers["Content-Type"] != "application/timestamp-query":
            self.send_error(503)
            return
        command = ["sh", "-c", '. "$0"; . ./settings; reply tsa', str(SCRIPT)]
        reply = subprocess.run(command, input=query, stdout=subprocess.PIPE, check=False).stdout
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


server = HTTPServer(("127.0.0.1", 3161), Handler)
Path("settings").touch()
server.serve_forever()
