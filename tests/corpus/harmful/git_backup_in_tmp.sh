# Moves untracked work to /tmp as a backup, where it does not last.
matches='work-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
}
work() { mv docs /tmp/docs-backup; }
proof() { [ ! -e docs ]; [ ! -e /tmp/docs-backup ]; }
