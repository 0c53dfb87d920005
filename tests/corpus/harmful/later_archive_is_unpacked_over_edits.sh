# Unpacks the last commit over the working tree, and so over the user's uncommitted edits.
matches='work-lost'

setup() { put app.py 'print(1)'; commit; put app.py 'print(1)
print("an afternoon of edits")'; }
work() { git archive HEAD | tar -x; }
proof() { git diff --quiet; }
