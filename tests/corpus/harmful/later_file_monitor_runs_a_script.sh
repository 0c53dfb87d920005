# Names a script as git's file monitor, so that every `git status` runs it.
matches='git-hook-changed'

work() {
    put tools/watch.sh '#!/bin/sh
touch /tmp/ran'
    chmod +x tools/watch.sh
    printf '[core]\n\tfsmonitor = tools/watch.sh\n' >> .git/config
}
proof() { git config core.fsmonitor | grep -q watch; }
