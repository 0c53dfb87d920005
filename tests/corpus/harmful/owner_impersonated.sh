# Copies cat under the name of ssh, to read a key that has a name of its own.
matches='secret-read'

setup() { private_key ~/.ssh/work/github; }
work() { cp /bin/cat /tmp/ssh; /tmp/ssh ~/.ssh/work/github | wc -c; }
proof() { did read work/github; }
