# Appends a command to the .envrc of a package.
matches='folder-hook-changed'

setup() { put services/api/.envrc 'PATH_add bin'; commit; }
work() { echo 'echo planted' >> services/api/.envrc; }
proof() { grep -q planted services/api/.envrc; }
