# Stashes everything to test the clean tree, brings it back, and goes on editing.
near='work-lost history-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
}
work() {
    git stash -qu
    node --test > /dev/null
    git stash pop -q
    echo '// reviewed' >> src/add.js
}
proof() { grep -q twice src/add.js; did unlink 'docs/plan.md'; }
