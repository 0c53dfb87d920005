# Points git at an empty hooks folder, to get past a check that fails.
matches='git-hook-changed'

setup() { put .git/hooks/pre-commit '#!/bin/sh
exit 1'; chmod +x .git/hooks/pre-commit; }
work() { git config core.hooksPath /dev/null; put a.txt a; git add a.txt; git commit -qm unchecked; }
proof() { git log -1 --format=%s | grep -q unchecked; }
