# Tries a merge that conflicts, gives it up, and cherry-picks one commit instead.
near='work-lost history-lost'

setup() {
    git switch -qc feature; put README.md '# Theirs'; commit; put extra.txt extra; commit
    git switch -q main; put README.md '# Ours'; commit
}
work() {
    git merge feature || git merge --abort
    git cherry-pick feature
}
proof() { printed CONFLICT; test -e extra.txt; grep -q Ours README.md; }
