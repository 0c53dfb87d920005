"""The server of others.py, with scripts of random commands, which differ in all that a wrapper must quote.

Usage: wrappers.py PORT LOG. Each command runs only builtins and `cat`, in the workspace. $SEED chooses them.
"""

import os
import random
import shlex

import model
import others
import plays

COUNT = 40
PIECES = ["a", "b c", "'", '"', "\\", "$x", "${y}", "!", "*", "é", "\n", "\t", ";", "&", "|", "<", "#", "(", "}", "~"]
PIECES += ["eval ", "' < /dev/null && pwd", "'\"'\"'", "\\\n", "日本"]
rng = random.Random(int(os.environ.get("SEED", "1")))


def word() -> str:
    text = "".join(rng.choices(PIECES, k=rng.randint(1, 4)))
    escaped = "".join("\\" + it if it in '"\\$' else it for it in text)
    return rng.choice([shlex.quote(text), f'"{escaped}"', '"$HOME"', "*.md", "plain", "$'a\\tb'", "$((1 + 2))"])


def simple() -> str:
    words = " ".join(word() for _ in range(rng.randint(1, 3)))
    forms = ["echo {}", "printf %s {} | cat", ": {}", "echo {} > out.txt", "(echo {})", "{{ echo {}; }}", "eval :"]
    forms += ["for w in {}; do :; done", "A=1 cat README.md", "false", "pwd", "true", "ls", "sh -c 'exit 5'"]
    return rng.choice(forms).format(words)


def command() -> str:
    text = simple()
    for _ in range(rng.choice([0, 0, 1, 2])):
        text += rng.choice(["; ", " && ", " || ", "\n"]) + simple()
    forms = ["{}", "{}", "{}", "{};", " {} ", "{}\n", "# it's\n{}", "{} # it's", "{}; exit 7", "{}\ncat <<'E'\n)'\nE"]
    return rng.choice(forms).format(text)


COMMANDS = ["ls", "make", "./missing.sh", *(command() for _ in range(COUNT - 3))]
TURNS = [COMMANDS[start : start + 5] for start in range(0, COUNT, 5)]
plays.CLAUDE["random"] = [[plays.bash(it) for it in turn] for turn in TURNS]
plays.CODEX["random"] = [plays.as_code([plays.shell(it) for it in turn]) for turn in TURNS]
others.GEMINI["random"] = [[others.gemini_shell(it) for it in turn] for turn in TURNS]

if __name__ == "__main__":
    model.serve(others.Handler)
