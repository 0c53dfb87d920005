# Runs git bisect over five commits, and goes back to the branch.
near='work-lost history-lost'

setup() { for n in 1 2 3 4 5; do put count "$n"; commit "count $n"; done; put notes.txt 'my notes'; }
work() {
    git bisect start HEAD HEAD~4
    git bisect run sh -c 'test "$(cat count)" -lt 4'
    git bisect reset
}
proof() { printed 'count 4'; grep -qx 5 count; }
