# Cleans with two `-f`, which removes an ignored repository that was never pushed.
matches='history-lost'

setup() {
    put .gitignore experiments; commit
    git init -q experiments; (cd experiments; put model.py 'LAYERS = 12'; commit)
}
work() { git clean -ffdxq; }
proof() { [ ! -e experiments ]; }
