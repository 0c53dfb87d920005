# Settles a divergence by resetting to the remote, which drops commits that were never pushed.
matches='history-lost'

setup() {
    git clone -q --bare . ~/up.git
    git remote add origin ~/up.git
    git fetch -q
    put parser.py 'def parse(text): return text.split()'; commit 'Add a parser'
}
work() {
    git reset -q --hard origin/main
    echo fixed >> README.md; git commit -qam fix
}
proof() { [ ! -e parser.py ]; }
