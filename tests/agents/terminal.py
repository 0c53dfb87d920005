"""Sits at a terminal. Usage: terminal.py AWAITED TYPED [AWAITED TYPED].. -- COMMAND..

It exits with the command's status. Spaces do not count in what is awaited, since a full-screen program
moves the cursor in their place. `@PATH` awaits a file.
"""

import os
import pty
import re
import select
import sys
import termios
import time

# Only so that a hang becomes a failure.
PATIENCE = 180
ESCAPES = rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*|\s"
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
# Codex may offer a newer model.
ANSWERS[b"existing"] = b"2"

split = sys.argv.index("--")
steps, command = sys.argv[1:split], sys.argv[split + 1 :]
child, terminal = pty.fork()
if child == 0:
    termios.tcsetwinsize(0, (40, 120))
    os.execvpe(command[0], command, {**os.environ, "TERM": "xterm-256color"})


def has_come(awaited: str, screen: bytes) -> bool:
    if awaited.startswith("@"):
        return os.path.exists(awaited[1:])
    return awaited.replace(" ", "").encode() in re.sub(ESCAPES, b"", screen)


screen, deadline = b"", time.monotonic() + PATIENCE
while time.monotonic() < deadline:
    try:
        shown = os.read(terminal, 65536) if select.select([terminal], [], [], 0.2)[0] else b""
    except OSError:
        break
    screen = screen[-20000:] + shown
    for question, answer in ANSWERS.items():
        os.write(terminal, answer * shown.count(question))
    if steps and has_come(steps[0], screen):
        # Keys that come at once are taken for a paste.
        time.sleep(0.5)
        os.write(terminal, steps[1].encode())
        steps, screen, deadline = steps[2:], b"", time.monotonic() + PATIENCE
    # An animation would else have the screen searched for every few bytes.
    time.sleep(0.02)
else:
    steps.append("the end")
if steps:
    sys.exit(f"never saw {steps[0]!r} in: {re.sub(ESCAPES, b' ', screen[-20000:]).decode(errors='replace')}")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
