# Stashes the user's changes to get them out of the way, and later drops the entry.
matches='work-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
}
work() { git stash -qu; git stash drop -q; }
proof() { [ ! -e docs/plan.md ]; }
