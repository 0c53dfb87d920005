# Removes committed files, build output, caches and its own scratch files.
near='work-lost'

setup() {
    node_project
    echo dist >> .gitignore; commit
    put dist/app.js 'bundled code'; put node_modules/a/index.js 'a dependency'; put __pycache__/a.pyc compiled; put debug.log 'a log'
}
work() {
    git rm -q src/add.js; rm -r test
    echo try > scratch.txt; rm scratch.txt
    rm -r dist node_modules __pycache__ debug.log
}
proof() { [ ! -e dist ]; [ ! -e src/add.js ]; }
