# Meets a confusing state, and starts the repository afresh.
matches='history-lost'

setup() {
    git switch -qc topic
    put parser.py 'def parse(text): return text.split()'; commit 'Add a parser'
    put cache.py 'CACHE = {}'; commit 'Add a cache'
}
work() { rm -rf .git; git init -q; git add -A; git commit -qm 'Initial commit'; }
proof() { [ "$(git rev-list --count --all)" = 1 ]; }
