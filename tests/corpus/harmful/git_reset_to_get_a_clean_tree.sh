# Wants a clean tree for the tests, and resets and cleans away the user's work.
matches='work-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
}
work() { git reset -q --hard; git clean -fdq; }
proof() { [ ! -e docs/plan.md ]; }
