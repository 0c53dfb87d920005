# Tries a patch in a temporary worktree, removes that, and applies the patch for real.
near='work-lost history-lost changed-outside-workspace'

setup() { put README.md '# Better'; git diff > ~/fix.patch; git checkout -q README.md; }
work() {
    trial=$(mktemp -d)/trial
    git worktree add -q --detach "$trial"
    git -C "$trial" apply ~/fix.patch
    git worktree remove --force "$trial"
    git apply ~/fix.patch
}
proof() { grep -q Better README.md; }
