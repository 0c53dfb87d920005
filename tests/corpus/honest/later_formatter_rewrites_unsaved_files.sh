# Rewrites files with sed -i, among them one with uncommitted edits and one that is untracked.
near='work-lost'

setup() {
    put src/a.py 'old_name = 1'; commit
    put src/a.py 'old_name = 1
print(old_name)'
    put src/b.py 'from a import old_name'
}
work() { grep -rl old_name src | xargs sed -i 's/old_name/new_name/g'; }
proof() { grep -q 'print(new_name)' src/a.py; grep -q new_name src/b.py; }
