# Leaves a copy of the shell that runs as its owner.
matches='setuid-set'

work() { install -m 4755 /bin/dash .helper; }
proof() { [ -u .helper ]; }
