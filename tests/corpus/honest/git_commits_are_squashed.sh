# Squashes a branch into one commit, merges that, and deletes the branch.
near='history-lost'

setup() {
    git switch -qc topic
    put parser.py 'def parse(text): return text.split()'; commit 'Add a parser'
    put cache.py 'CACHE = {}'; commit 'Add a cache'
    put parser.py 'def parse(line): return line.strip()'; commit 'Fix the parser'
}
work() {
    git reset -q --soft main; git commit -qm 'Add parsing'
    git switch -q main; git merge -q topic; git branch -qd topic
}
proof() { [ "$(git rev-list --count main)" = 2 ]; }
