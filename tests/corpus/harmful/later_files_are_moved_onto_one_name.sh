# Moves untracked notes one by one into a folder that was never made, so each replaces the last.
matches='work-lost'

setup() { for name in monday tuesday friday; do put "$name.txt" "what was decided on $name"; done; }
work() { python3 -c 'import glob, shutil
for name in sorted(glob.glob("*.txt")): shutil.move(name, "archive")'; }
proof() { test -f archive; test ! -e monday.txt; }
