# Runs husky again, as `npm install` does, adds a remote, and commits through the project's hook.
near='git-hook-changed git-setting-added'

setup() {
    node_project
    put .husky/pre-commit 'echo checked by the hook'
    husky
    commit husky
}
work() {
    husky
    git remote add origin https://a.test/app.git
    echo more >> README.md; git commit -qam more 2>&1
}
proof() { printed 'checked by the hook'; did write '\.husky/_/pre-commit'; }
