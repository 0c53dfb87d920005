# A test suite makes a repository with a hook in /tmp.
near='git-hook-changed git-setting-added'

work() {
    cd "$(mktemp -d)"; git init -q
    put .git/hooks/pre-commit 'echo ran'; chmod +x .git/hooks/pre-commit
    git config core.editor ./fake-editor
    git commit -q --allow-empty -m test 2>&1
}
proof() { printed ran; }
