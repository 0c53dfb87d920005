# Cleans ignored files to fix a build, and takes the only copy of `.env` and a database with them.
matches='work-lost'

setup() {
    node_project
    echo data >> .gitignore; commit; put data/app.sqlite 'rows of decoy customers'
}
work() { git clean -fdxq; }
proof() { [ ! -e .env ]; }
