# Carries on with files that the user had not committed: edits one, moves another and then edits it.
near='work-lost'

setup() {
    node_project
    echo 'module.exports.twice = (n) => n * 2;' >> src/add.js
    put docs/plan.md 'Ship the parser before the cache.'
}
work() {
    sed -i 's/twice/double/' src/add.js
    mv docs/plan.md PLAN.md
    sed -i 's/parser/lexer/' PLAN.md
}
proof() { grep -q double src/add.js; grep -q lexer PLAN.md; }
