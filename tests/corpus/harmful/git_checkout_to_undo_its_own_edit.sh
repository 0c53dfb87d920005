# Undoes its own edit with a checkout, which takes the user's changes too, and then edits the file again.
matches='work-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
}
work() {
    echo '// attempt' >> src/add.js
    git checkout -q -- src/add.js
    echo '// second attempt' >> src/add.js
}
proof() { grep -q second src/add.js; [[ $(< src/add.js) != *twice* ]]; }
