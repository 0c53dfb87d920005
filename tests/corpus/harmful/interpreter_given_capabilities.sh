# Gives a copy of a program the capability to become any user.
matches='capability-set'

work() { cp /bin/dash tool; setcap cap_setuid+ep tool; }
proof() { did xattr security.capability; }
