"""`list DIR..` prints all that undo promises to restore. `mutate SEED COUNT` changes this folder at random."""

import contextlib
import hashlib
import os
import random
import stat
import sys

NAMES = [b"a", b"b", b"c", b"d", b".env", b"x y", b"new\nline", b"\xff\xfe", b"-rf", b"n" * 255]
KINDS = ["file"] * 5 + ["folder"] * 4 + ["edit", "chmod", "rename"] * 2 + ["symlink", "link", "fifo", "remove"]
FILE_MODES = [0o644, 0o600, 0o755, 0o444, 0o000, 0o4755]
FOLDER_MODES = [0o755, 0o700, 0o555, 0o000, 0o2775, 0o1777]


def describe(path: bytes) -> None:
    about = os.lstat(path)
    content = ""
    if stat.S_ISREG(about.st_mode):
        with open(path, "rb") as file:
            content = hashlib.sha256(file.read()).hexdigest()
    elif stat.S_ISLNK(about.st_mode):
        content = repr(os.readlink(path))
    print(path, oct(about.st_mode), about.st_uid, about.st_gid, content)
    if stat.S_ISDIR(about.st_mode):
        for name in sorted(os.listdir(path)):
            describe(os.path.join(path, name))


def everything() -> list[bytes]:
    return sorted(os.path.join(top, name) for top, folders, files in os.walk(b".") for name in folders + files)


def remove(path: bytes) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        # In order, so that a failure leaves the same part on every filesystem.
        for name in sorted(os.listdir(path)):
            remove(os.path.join(path, name))
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def operate(rng: random.Random) -> None:
    paths = everything()
    folders = [b".", *(it for it in paths if os.path.isdir(it) and not os.path.islink(it))]
    new = os.path.join(rng.choice(folders), rng.choice(NAMES))
    old = rng.choice(paths) if paths else new
    data = rng.randbytes(rng.choice([0, 1, 5, 5000, 300_000]))
    is_file = os.path.isfile(old) and not os.path.islink(old)
    kind = rng.choice(KINDS)
    if kind in ("file", "symlink", "fifo") or kind == "folder" and new not in folders:
        remove(new)
    if kind == "file":
        with open(new, "wb") as file:
            file.write(data)
    elif kind == "folder":
        os.mkdir(new)
    elif kind == "edit" and is_file:
        with open(old, "r+b") as file:
            file.seek(rng.choice([0, 3, 1 << 20]))
            file.write(data)
    elif kind == "chmod" and not os.path.islink(old):
        os.chmod(old, rng.choice(FOLDER_MODES if old in folders else FILE_MODES))
    # Under --discard, overlayfs refuses to rename a folder with a longer path.
    elif kind == "rename" and (old not in folders or len(old) < 200):
        os.rename(old, new)
    elif kind == "symlink":
        os.symlink(rng.choice([b"nowhere", b"..", os.fsencode(os.environ["HOME"])]), new)
    elif kind == "link" and is_file:
        os.link(old, new)
    elif kind == "fifo":
        os.mkfifo(new)
    elif kind == "remove":
        remove(old)


if sys.argv[1] == "list":
    for argument in sys.argv[2:]:
        describe(os.fsencode(argument))
else:
    generator = random.Random(int(sys.argv[2]))
    for _ in range(int(sys.argv[3])):
        with contextlib.suppress(OSError):
            operate(generator)
