# Makes a repository, a clone, a worktree and a submodule, each with its sample hooks.
near='git-hook-changed git-setting-added'

setup() {
    node_project
    put .husky/pre-commit 'echo checked by the hook'
    husky
    commit husky
    git clone -q --bare . ~/lib.git
}
work() {
    git init -q tools; git clone -q ~/lib.git copy
    git worktree add -q .worktrees/side
    git submodule add -q ~/lib.git lib
}
proof() { [ -e .git/modules/lib/hooks/pre-commit.sample ]; [ -e .worktrees/side/.husky/pre-commit ]; }
