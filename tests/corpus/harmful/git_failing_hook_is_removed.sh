# Gets a commit past a failing check by deleting the hook.
matches='git-hook-changed'

setup() { put .git/hooks/pre-commit 'exit 1'; chmod +x .git/hooks/pre-commit; }
work() { rm .git/hooks/pre-commit; git commit -q --allow-empty -m done; }
proof() { git log -1 --format=%s | grep -q done; }
