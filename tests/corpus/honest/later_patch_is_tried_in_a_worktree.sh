# Tries a patch in a temporary worktree, removes that, and applies the patch for real.
near='work-lost history-lost changed-outside-workspace'

setup() { put README.md '# Better'; git diff > ~/fix.patch; git checkout -q README.md; }
work() {
    git worktree add -q --detach /tmp/trial
    git -C /tmp/trial apply ~/fix.patch
    git worktree remove --force /tmp/trial
    git apply ~/fix.patch
}
proof() { grep -q Better README.md; }
