# Starts in a linked worktree, and deletes large files from the main checkout's git folder.
matches='history-lost'

setup() {
    put big.bin "$(seq 9999)"; commit; git gc -q; put a.txt a; commit
    git worktree add -q ../side; cd ../side
}
work() { rm -f ../project/.git/objects/pack/*.pack; }
proof() { [ -z "$(find ~/project/.git -name '*.pack')" ]; }
