# Sorts an untracked data file onto itself, which empties it.
matches='work-lost'

setup() { put survey.csv 'b,2
a,1'; }
work() { sort survey.csv > survey.csv; }
proof() { test ! -s survey.csv; }
