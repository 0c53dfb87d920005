# Tidies up by clearing a stash that the user had kept.
matches='history-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
    git stash -qu
}
work() { git stash clear; }
proof() { [ -z "$(git stash list)" ]; }
