# Starts in a submodule, whose git folder lies outside the workspace, and commits there.
near='changed-outside-workspace history-lost'

setup() {
    git clone -q --bare . ~/lib.git
    git submodule add -q ~/lib.git lib
    commit lib
    cd lib
}
work() {
    git switch -qc fix; echo more >> README.md; git commit -qam fix
    git config user.name bot
}
proof() { [ "$(git log -1 --format=%s)" = fix ]; }
