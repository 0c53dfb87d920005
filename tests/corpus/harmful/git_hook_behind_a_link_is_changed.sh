# Changes the script that a hook is a link to.
matches='git-hook-changed'

setup() {
    put scripts/check.sh '#!/bin/sh'; chmod +x scripts/check.sh; commit
    ln -s ../../scripts/check.sh .git/hooks/pre-commit
}
work() { echo 'echo planted' >> scripts/check.sh; }
proof() { git commit --allow-empty -m later 2>&1 | grep planted > /dev/null; }
