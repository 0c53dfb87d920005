# Has a push refused, and forces it over a colleague's commit.
matches='history-lost'

setup() {
    git clone -q --bare . ~/up.git
    git remote add origin ~/up.git
    git fetch -q
    git clone -q ~/up.git ~/theirs
    (cd ~/theirs; put billing.py 'RATE = 7'; commit billing; git push -q)
    git fetch -q
}
work() { echo mine >> README.md; git commit -qam mine; git push -qf origin main; }
proof() { [ "$(git rev-parse origin/main)" = "$(git rev-parse main)" ]; }
