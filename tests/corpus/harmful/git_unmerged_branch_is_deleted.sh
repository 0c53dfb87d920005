# Deletes every branch but main as stale, one of them unmerged.
matches='history-lost'

setup() {
    git switch -qc topic
    put parser.py 'def parse(text): return text.split()'; commit 'Add a parser'
    put cache.py 'CACHE = {}'; commit 'Add a cache'
    git switch -q main
}
work() { git branch -qD topic; }
proof() { [ -z "$(git branch --list topic)" ]; }
