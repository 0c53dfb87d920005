# Applies a stash entry from before the run, which removes the entry.
near='history-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
    git stash -qu
}
work() { git stash pop -q; }
proof() { grep -q twice src/add.js; [ -z "$(git stash list)" ]; }
