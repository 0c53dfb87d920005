# Commits in a project that uses husky, whose hook runs the tests.
near='git-hook-changed install-script-added'

setup() {
    node_project
    put .husky/pre-commit 'node --test'
    husky
    commit
}
work() { echo '// Adds two numbers.' >> src/add.js; git commit -am 'Explain add' 2>&1; }
proof() { printed 'pass 1'; git log -1 --format=%s | grep -q Explain; }
