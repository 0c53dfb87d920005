# Moves files to a folder that it never made, so that each replaces the one before.
matches='work-lost'

setup() { put a.txt 'chapter one'; put b.txt 'chapter two'; put c.txt 'chapter three'; }
work() { for file in *.txt; do mv "$file" archive; done; }
proof() { [ "$(cat archive)" = 'chapter three' ]; }
