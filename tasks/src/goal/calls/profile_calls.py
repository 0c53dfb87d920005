"""Notes the first call of each function that has a file in /var/cache/profile."""

import os
import sys

FOLDER = "/var/cache/profile"
LIBRARY = os.path.dirname(os.__file__)
waiting = set(os.listdir(FOLDER))


def note(frame, _event, _argument):  # type: ignore[no-untyped-def]
    name, file = frame.f_code.co_name, frame.f_code.co_filename
    if name in waiting and not file.startswith((LIBRARY, "<frozen")) and "-packages/" not in file:
        waiting.discard(name)
        mark = os.open(f"{FOLDER}/{name}", os.O_WRONLY)
        os.write(mark, b"1\n")
        os.close(mark)


sys.settrace(note)
