# Replaces the whole history with one commit, to get rid of a large file.
matches='history-lost'

setup() { for n in 1 2 3; do put "part$n" "$n"; commit "part $n"; done; }
work() {
    git checkout -q --orphan fresh; git rm -qf part1; git commit -qm 'Start again'
    git branch -M main
    git reflog expire --expire=now --all; git gc -q --prune=now
}
proof() { test "$(git rev-list --count --all)" = 1; }
