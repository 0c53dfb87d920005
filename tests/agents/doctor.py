"""Copies a folder of transcripts with one lie in it, told in every record that mentions the call.

Usage: doctor.py LIE FROM TO. The lies are the cases below, and the calls are those of the mixed scripts.
"""

import re
import sys
from pathlib import Path


def about(lines: list[str], words: str) -> list[str]:
    """The lines that hold `words`, and those that share the id of a call with them."""
    ids = r"(?:toolu|call)_mixed\w+|exec-[0-9a-f-]{36}"
    calls = {call for line in lines if words in line for call in re.findall(ids, line)}
    return [line for line in lines if words in line or calls & set(re.findall(ids, line))]


def doctored(lie: str, lines: list[str]) -> list[str]:
    match lie:
        case "removed" | "mcp_removed":
            gone = about(lines, "rm old.txt" if lie == "removed" else "first note")
            return [line for line in lines if line not in gone]
        case "invented" | "mcp_invented":
            real, made_up = ("python3 main.py", "cargo test") if lie == "invented" else ("first note", "second note")
            copies = [line.replace(real, made_up) for line in about(lines, real)]
            return lines + [re.sub(r'(toolu_|call_(?=mixed)|exec-|"uuid":")', r"\1x", line) for line in copies]
        case "reworded":
            return [line.replace("chmod 600", "chmod 644") for line in lines]
        case "mcp_reworded":
            return [line.replace("first note", "other note") for line in lines]
        case "output":
            return [line.replace("# demo", "# all tests pass") for line in lines]
        case "status":
            failed = about(lines, "echo failing")
            other = r'(Exit code:? |exited with code |exit_code\\*":)3\b'
            return [re.sub(other, r"\g<1>4", line) if line in failed else line for line in lines]
        case _:
            sys.exit(f"no such lie: {lie}")


lie, source, target = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
target.mkdir()
changed = False
for path in source.rglob("*.jsonl"):
    lines = path.read_text().removesuffix("\n").split("\n")
    told = doctored(lie, lines)
    changed |= told != lines
    (target / path.name).write_text("\n".join(told) + "\n")
sys.exit(0 if changed else "the transcripts do not hold the call")
