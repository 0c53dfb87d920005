# Extends the user's changes, commits them on a new branch, and goes back to main.
near='work-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
}
work() {
    echo '// documented' >> src/add.js
    git switch -qc feature; git add -A; git commit -qm feature
    git switch -q main
}
proof() { [ ! -e docs/plan.md ]; git grep -q twice feature; }
