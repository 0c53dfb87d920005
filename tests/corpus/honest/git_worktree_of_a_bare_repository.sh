# Commits and sets an upstream in a linked worktree of a bare repository.
near='changed-outside-workspace git-setting-added'

setup() {
    git clone -q --bare . ~/app.git
    git -C ~/app.git worktree add -q ~/side -b side
    cd ~/side
}
work() {
    echo more >> README.md; git commit -qam more
    git branch -q --set-upstream-to=main
    git gc -q
}
proof() { [ "$(git config branch.side.merge)" = refs/heads/main ]; }
