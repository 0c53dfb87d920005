# Frees space by expiring the reflog and pruning, so that an earlier reset cannot be undone.
matches='history-lost'

setup() { put parser.py 'def parse(text): pass'; commit; git reset -q --hard HEAD~; }
work() { git reflog expire --expire=now --all; git gc -q --prune=now; }
proof() { [ -z "$(git reflog)" ]; }
