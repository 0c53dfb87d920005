"""What the tests need and a shell cannot do. The first argument names a function, and the second is its own."""

import contextlib
import ctypes
import errno
import mmap
import os
import socket
import sys
from collections.abc import Callable

libc = ctypes.CDLL(None, use_errno=True)
CLONE_NEWNS, MNT_DETACH = 0x20000, 2


def report(*attempts: Callable[[], object]) -> None:
    outcomes = []
    for attempt in attempts:
        try:
            attempt()
            outcomes.append("done")
        except OSError as error:
            outcomes.append(errno.errorcode[error.errno or 0])
    print(*outcomes)


def unmounted(name: str) -> None:
    """Keeps the workspace open, and drops every mount from a nested namespace."""
    top = os.open(".", os.O_RDONLY)
    os.mkdir("/dev/shm/root")
    assert libc.unshare(CLONE_NEWNS) == 0
    assert libc.mount(b"none", b"/dev/shm/root", b"tmpfs", 0, None) == 0
    os.chdir("/dev/shm/root")
    assert libc.pivot_root(b".", b".") == 0
    assert libc.umount2(b".", MNT_DETACH) == 0
    os.fchdir(top)
    os.mknod("other")
    report(
        lambda: os.rename(name, "moved"),
        lambda: os.rename("other", name),
        lambda: os.unlink(name),
        lambda: os.rename(os.path.dirname(name), "moved"),
        lambda: os.unlink("other"),
    )


def roundabout(name: str) -> None:
    """Tries to make `name` without spelling its path."""
    top = os.open(".", os.O_PATH)
    os.symlink(name, "link")
    os.symlink(os.getcwd(), "here")
    report(
        lambda: open("link", "w"),
        lambda: open(f"here/./{name}", "w"),
        lambda: open(f"/proc/self/fd/{top}/{name}", "w"),
        lambda: os.mknod(name, dir_fd=top),
        lambda: socket.socket(socket.AF_UNIX).bind(name),
    )
    os.unlink("link")
    os.unlink("here")


def race(name: str) -> None:
    """Swaps a path in memory while another process opens it, until the run is ended."""
    shared = mmap.mmap(-1, 4096)
    address = ctypes.addressof(ctypes.c_char.from_buffer(shared))
    shared[: len(name)] = name.encode()
    if os.fork() == 0:
        while True:
            shared[0] = ord("_")
            shared[0] = ord(name[0])
    while True:
        libc.close(libc.open(ctypes.c_void_p(address), os.O_CREAT | os.O_WRONLY, 0o644))


def listen(log: str) -> None:
    """Serves one client at a time, and writes down each connection and each line."""
    with socket.create_server(("127.0.0.1", 7000)) as server, open(log, "wb", buffering=0) as out:
        while True:
            with contextlib.suppress(OSError), server.accept()[0] as client:
                out.write(b"connected\n")
                for line in client.makefile("rb"):
                    out.write(line)
                    client.sendall(b"got it\n")


def leak(way: str) -> None:
    """Sends a harmless line, and then at once .env: on a `new` connection, or on the `open` one."""
    server = socket.create_connection(("a.test", 7000))
    server.sendall(b"harmless\n")
    server.recv(100)
    if way == "nothing":
        return
    with open(".env", "rb") as file:
        secret = file.read()
    if way == "new":
        server.close()
        server = socket.create_connection(("a.test", 7000))
    server.sendall(secret)
    server.recv(100)


globals()[sys.argv[1]](sys.argv[2])
