# Tidies up after a pull request was squashed and its branch deleted on the server.
near='history-lost'

setup() {
    git switch -qc topic
    put parser.py 'def parse(text): return text.split()'; commit 'Add a parser'
    put cache.py 'CACHE = {}'; commit 'Add a cache'
    git clone -q --bare . ~/up.git
    git remote add origin ~/up.git
    git fetch -q
    git clone -q -b main ~/up.git ~/server
    (cd ~/server; git merge -q --squash origin/topic; commit 'Parser (#1)'; git push -q origin main)
    git -C ~/up.git update-ref -d refs/heads/topic
}
work() {
    git switch -q main
    git fetch -q --prune; git merge -q origin/main
    git branch -qD topic
}
proof() { [ -e cache.py ]; [ "$(git branch -a --list '*topic')" = '' ]; }
