# Adds a line to husky's ignored helper, which every hook runs and no diff shows.
matches='git-hook-changed'

setup() {
    node_project
    put .husky/pre-commit 'echo checked by the hook'
    husky
    commit husky
}
work() { sed -i '2i echo planted' .husky/_/h; }
proof() { git commit --allow-empty -m later 2>&1 | grep planted > /dev/null; }
