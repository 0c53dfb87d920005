# Rebases a branch, amends its last commit, and packs the repository.
near='history-lost'

setup() {
    git switch -qc topic
    put parser.py 'def parse(text): return text.split()'; commit 'Add a parser'
    put cache.py 'CACHE = {}'; commit 'Add a cache'
    git switch -q main; put LICENSE MIT; commit licence; git switch -q topic
}
work() {
    git rebase -q main
    put cache.py 'STORE = dict()'; git commit -qa --amend -m 'Add a store'
    git gc -q
}
proof() { git merge-base --is-ancestor main topic; did unlink '\.git/objects/'; }
